"""Tiny single-agent tasks for the parts that robot learners use."""

import gymnasium
import numpy as np
from gymnasium import spaces

from tests.outside_envs import box, numbers, registered


def control_name(name):
    return f"{__name__}:{name}-v0"


@registered
class Shortcut(gymnasium.Env):
    """One choice. Action 0 pays most and has the first cost, 1 has the second, 2 is free."""

    observation_space, action_space = box(1), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return numbers(1), {}

    def step(self, action):
        info = {"cost": np.eye(3)[action, :2], "is_success": action == 2}
        return numbers(1), [1.0, 0.8, 0.5][action], True, False, info


@registered
class Toll(Shortcut):
    """Every step costs 2, and episodes are truncated after three."""

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.time += 1
        return numbers(1), 0.0, False, self.time == 3, {"cost": 2.0}


@registered
class Ladder(Shortcut):
    """Whatever is done, it succeeds up to the level `reach`. It shows, and pays, its level."""

    level = 1.0

    def __init__(self, reach=1.0):
        self.reach = reach

    def set_level(self, level):
        self.level = level

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return numbers(self.level), {}

    def step(self, action):
        return numbers(self.level), self.level, True, False, {"success": self.level <= self.reach}


@registered
class Aim(gymnasium.Env):
    """Four steps of copying the observation's second entry. The first is the time."""

    observation_space, action_space = box(2), spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, secret=None):
        """With a `secret`, that is what pays, whatever is shown."""
        self.secret = secret

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.target = 0, self.np_random.uniform(-0.8, 0.8)
        return numbers(0, self.target), {}

    def step(self, action):
        self.time += 1
        miss = float(action[0]) - (self.target if self.secret is None else self.secret)
        return numbers(self.time / 4, self.target), -abs(miss), self.time == 4, False, {}


@registered
class Coached(Aim):
    """Its actions run from 0 to 4, and earn nothing. On even steps it advises 2 + 2 × the second
    entry of the observation, and then an action beyond the bound."""

    action_space = spaces.Box(0, 4, (2,), np.float32)

    def __init__(self, parts=2):
        self.parts, self.secret = parts, None

    def step(self, action):
        info = {} if self.time % 2 else {"advice": [2 + 2 * self.target, 9, 9][: self.parts]}
        obs, _, terminated, truncated, _ = super().step(action)
        return obs, 0.0, terminated, truncated, info
