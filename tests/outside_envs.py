"""Tiny environments with known answers, named as a user would name their own.

Gymnasium: `gym_name("FinalObs")`. PettingZoo: `zoo_name("Leaving")`. Options go in `env_kwargs`.
"""

import os
import signal
import sys
import time

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from environment.names import find_game
from environment.task import Task


def gym_name(name):
    return f"{__name__}:{name}-v0"


def zoo_name(name):
    return f"pettingzoo:{__name__}:{name}"


def task_of(name, **settings):
    return Task(name, find_game(name).Settings.read(settings))


def registered(env_class):
    gymnasium.register(f"{env_class.__name__}-v0", env_class, disable_env_checker=True)
    return env_class


def numbers(*values):
    return np.array(values, np.float32)


def box(size):
    return spaces.Box(-1000, 1000, (size,), np.float32)


@registered
class Constant(gymnasium.Env):
    """Observation 0 and reward 1. Episodes end after `length` steps, as `ending` says."""

    observation_space, action_space = box(1), spaces.Discrete(2)

    def __init__(self, length=5, ending="truncated"):
        self.length, self.ending, self.time, self.steps = length, ending, 0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.look(), self.info()

    def step(self, action):
        assert self.action_space.contains(action), f"illegal action {action!r}"
        self.time += 1
        self.steps += 1
        reward, over = self.pay(action), self.time == self.length
        ends = over and self.ending != "truncated", over and self.ending != "terminated"
        return self.look(), reward, *ends, self.info()

    def look(self):
        return numbers(0)

    def pay(self, action):
        return 1.0

    def info(self):
        return {}


@registered
class FinalObs(Constant):
    """Observations count 0, 1, 2 ... and the final one is 99, all in one reused array."""

    def look(self):
        self.buffer = getattr(self, "buffer", numbers(0))
        self.buffer[0] = 99 if self.time == self.length else self.time
        return self.buffer


@registered
class NotFinite(Constant):
    """Returns `value` in its `field` at its 50th step."""

    def __init__(self, field="observation", value="nan", at=50):
        super().__init__(length=7)
        self.field, self.value, self.at = field, float(value), at

    def look(self):
        return numbers(self.value if (self.field, self.steps) == ("observation", self.at) else 0)

    def pay(self, action):
        return self.value if (self.field, self.steps) == ("reward", self.at) else 1.0


@registered
class Masked(Constant):
    """Two of 1,400 actions are legal, the higher pays 1, and any other raises.

    `source` is info, method or observation. With `legal` 0 none is.
    """

    action_space = spaces.Discrete(1400)

    def __init__(self, source="info", legal=2):
        super().__init__()
        self.source, self.legal = source, legal
        if source == "method":
            self.action_masks = lambda: self.mask
        if source == "observation":
            parts = {"observation": box(1), "action_mask": spaces.MultiBinary(1400)}
            self.observation_space = spaces.Dict(parts)

    def look(self):
        self.mask = np.zeros(1400, np.int8)
        self.mask[self.np_random.choice(1400, self.legal, replace=False)] = 1
        if self.source == "observation":
            return {"observation": numbers(0), "action_mask": self.mask}
        return numbers(0)

    def pay(self, action):
        if not self.mask[action]:
            raise RuntimeError(f"masked action {action}")
        return float(action == np.flatnonzero(self.mask)[-1])

    def info(self):
        return {"action_mask": self.mask} if self.source == "info" else {}


OBSERVATIONS = {
    "box": (box(2), lambda cue: numbers(cue, 1 - cue)),
    "discrete": (spaces.Discrete(3, start=5), lambda cue: 5 + cue),
    "tuple": (spaces.Tuple([spaces.Discrete(2), box(1)]), lambda cue: (cue, numbers(0.5))),
    "dict": (
        spaces.Dict(a=box(1), b=spaces.Dict(c=spaces.Discrete(2), d=spaces.MultiBinary(2))),
        lambda cue: {"b": {"d": np.int8([1, 0]), "c": cue}, "a": numbers(0.5)},
    ),
    "image": (
        spaces.Box(0, 255, (8, 8, 3), np.uint8),
        lambda cue: np.full((8, 8, 3), 255 * cue, np.uint8),
    ),
}
ACTIONS = {
    "discrete": (spaces.Discrete(3, start=-1), [-1, 1]),
    "multi_discrete": (spaces.MultiDiscrete([3, 4], start=[0, 2]), [[0, 5], [2, 2]]),
    "multi_binary": (spaces.MultiBinary(3), [[0, 1, 0], [1, 0, 1]]),
    "box": (spaces.Box(numbers(2, -0.1), numbers(7, 0.3)), [[2, 0.3], [7, -0.1]]),
}


@registered
class Cue(Constant):
    """Shows a bit. Each has a best action, on the space's bounds, that pays 1; the worst pays 0."""

    def __init__(self, observation="box", action="discrete"):
        super().__init__(ending="terminated")
        self.observation_space, self.show = OBSERVATIONS[observation]
        self.action_space, best = ACTIONS[action]
        self.best = np.array(best, float)

    def look(self):
        self.cue = int(self.np_random.integers(2))
        return self.show(self.cue)

    def pay(self, action):
        return 1 - float(np.mean(np.abs(action - self.best[self.cue]) / np.ptp(self.best, axis=0)))


@registered
class Informative(Constant):
    """Reports success from step 2 on, and `bonus` at step 3 alone."""

    def info(self):
        always = {"time": self.time, "text": "a", "array": np.ones(2), "broken": np.nan}
        sometimes = {"bonus": np.float32(2.5)} if self.time == 3 else {}
        return always | sometimes | {"is_success": np.bool_(self.time >= 2)}


@registered
class Failing(Constant):
    """At its step `at` it will raise, exit, be killed, hang, or return a misshapen observation."""

    def __init__(self, how="raise", at=20):
        super().__init__()
        self.how, self.at = how, at

    def look(self):
        if self.steps != self.at:
            return numbers(0)
        if self.how == "raise":
            raise RuntimeError("the gearbox broke")
        if self.how == "exit":
            os._exit(7)
        if self.how in ("sys.exit", "os._exit"):
            (sys.exit if self.how == "sys.exit" else os._exit)(0)
        if self.how == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.how == "hang":
            time.sleep(60)
        return numbers(0, 0)


class Spaces:
    metadata, render_mode = {"name": "tiny"}, None

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]


class Leaving(Spaces, ParallelEnv):
    """Three agents with different spaces see the time. Seat `leaver` leaves at step 2, the rest
    are cut off at step 4, and seat i earns i + 1 a step. An absent agent's action raises."""

    possible_agents = ["a", "b", "c"]
    observation_spaces = {"a": box(1), "b": box(2), "c": box(3)}
    action_spaces = {"a": spaces.Discrete(2), "b": spaces.Discrete(5), "c": box(2)}

    def __init__(self, leaver=1):
        self.leaver = self.possible_agents[leaver]

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.look(), {agent: {} for agent in self.agents}

    def look(self):
        return {a: np.full(self.observation_space(a).shape, self.time, "f") for a in self.agents}

    def pay(self, agent, action):
        return self.possible_agents.index(agent) + 1

    def step(self, actions):
        assert set(actions) == set(self.agents), f"actions of {list(actions)} for {self.agents}"
        assert all(self.action_space(a).contains(action) for a, action in actions.items())
        self.time += 1
        seen, rewards = self.look(), {a: self.pay(a, actions[a]) for a in self.agents}
        left = {a: a == self.leaver and self.time == 2 for a in self.agents}
        cut = dict.fromkeys(self.agents, self.time == 4)
        self.agents = [a for a in self.agents if not (left[a] or cut[a])]
        return seen, rewards, left, cut, {a: {} for a in seen}


class SeatZeroPaid(Leaving):
    """Two agents play four steps, and only the first earns, 1 a step."""

    possible_agents = ["a", "b"]

    def __init__(self):
        self.leaver = None

    def pay(self, agent, action):
        return float(agent == "a")


def LeavingInTurns(**options):
    from pettingzoo.utils.conversions import parallel_to_aec

    return parallel_to_aec(Leaving(**options))


class Turns(Spaces, AECEnv):
    """Two agents alternate for four moves, and move n pays both 10 ** n. They see the number of
    moves made, and 99 at the end. `info` has the mask: move n must be action n."""

    possible_agents = ["a", "b"]
    observation_spaces = dict.fromkeys("ab", box(1))
    action_spaces = dict.fromkeys("ab", spaces.Discrete(4))

    def reset(self, seed=None, options=None):
        self.agents, self.moves = list(self.possible_agents), 0
        self.rewards, self._cumulative_rewards = dict.fromkeys("ab", 0), dict.fromkeys("ab", 0)
        self.truncations = dict.fromkeys("ab", False)
        self.hand_over()

    def hand_over(self):
        self.agent_selection = "ab"[self.moves % 2]
        self.terminations = dict.fromkeys("ab", self.moves == 4)
        self.infos = {agent: {"moves": self.moves} for agent in "ab"}
        self.infos[self.agent_selection]["action_mask"] = np.arange(4) == self.moves

    def observe(self, agent):
        return numbers(99 if self.moves == 4 else self.moves)

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        assert action == self.moves, f"masked action {action}"
        self._cumulative_rewards[self.agent_selection] = 0
        self.rewards = dict.fromkeys("ab", 10**self.moves)
        self._accumulate_rewards()
        self.moves += 1
        self.hand_over()


def always(turn, action=0):
    return action


def first_legal(turn):
    assert np.array_equal(turn.observation["action_mask"], turn.mask)
    return np.flatnonzero(turn.mask)[0]


def count_turns(turn, over):
    notes = getattr(turn, over)
    notes["turns"] = notes.get("turns", np.int64(0)) + 1
    return notes["turns"] % 3


def wander(turn):
    return count_turns(turn, "period") + turn.rng.integers(2)


def broken(turn):
    return 1 / 0
