"""One task, Slide, through Gymnasium and through doubles of the two tensor contracts.

A point moves along a line. It succeeds at 1, fails at -1, and has six steps. Like the simulators,
the doubles can be made once in a process and write every result into the same buffers.
"""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from environment import isaac

LIMIT, LOW, HIGH = 6, -0.25, 0.5
STARTS = torch.tensor([-0.5, 0.125, -0.875])
made = []


def name_of(factory):
    return f"isaac:{__name__}:{factory}"


def new_process():
    isaac.shut_down()
    made.clear()


@pytest.fixture(autouse=True)
def without_a_simulator():
    yield
    new_process()


class Slide:
    def __init__(self, count):
        self.x, self.time = torch.zeros(2, count)
        self.episode = torch.full((count,), -1)
        self.obs, self.state = torch.zeros(count, 2), torch.zeros(count, 3)
        self.reward, self.speed, self.success = torch.zeros(3, count)
        self.cost = torch.zeros(count, 2)
        self.over, self.late = torch.zeros(2, count, dtype=torch.bool)

    def begin(self, rows):
        self.episode[rows] += 1
        self.x[rows], self.time[rows] = STARTS[self.episode[rows] % len(STARTS)], 0

    def move(self, action):
        self.x += action[:, 0]
        self.time += 1
        self.speed[:] = action[:, 0].abs()

    def judge(self):
        self.success[:], self.over[:] = self.x >= 1, self.x.abs() >= 1
        self.late[:] = self.time >= LIMIT
        self.reward[:] = self.success * 2 - 0.25 * (1 - self.x)
        self.cost[:, 0], self.cost[:, 1] = self.speed, self.x > 0.5

    def look(self):
        self.obs[:, 0], self.obs[:, 1] = self.x, self.time / LIMIT
        self.state[:, :2], self.state[:, 2] = self.obs, self.episode % len(STARTS)

    def info(self):
        return {"success": self.success, "cost": self.cost, "instability": self.speed}


class SlideEnv(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Box(LOW, HIGH, (1,), np.float32)

    def __init__(self):
        self.slide = Slide(1)

    def reset(self, *, seed=None, options=None):
        self.slide.begin(0)
        self.slide.look()
        return self.slide.obs[0].numpy().copy(), {}

    def step(self, action):
        slide = self.slide
        slide.move(torch.from_numpy(action)[None])
        slide.judge()
        slide.look()
        info = {key: values[0].numpy().copy() for key, values in slide.info().items()}
        return slide.obs[0].numpy().copy(), float(slide.reward), slide.over, slide.late, info


gymnasium.register("Slide-v0", SlideEnv, disable_env_checker=True)


class Double:
    max_episode_length = LIMIT

    def __init__(self, num_envs, **told):
        if made:
            raise RuntimeError("a process can hold one simulator")
        made.append(self)
        self.num_envs, self.told, self.slide = num_envs, told, Slide(num_envs)
        self.actions, self.is_closed = [], False

    def close(self):
        self.is_closed = True


class VecTask(Double):
    """Its buffers are empty until the first step, which resets every environment."""

    num_observations, num_states, num_actions = 2, 3, 1
    act_space = SimpleNamespace(low=np.full(1, LOW), high=np.full(1, HIGH), shape=(1,))
    dt, control_freq_inv = 0.025, 2

    def __init__(self, num_envs, has_reset_buf=True, **told):
        super().__init__(num_envs, **told)
        self.levels, self._done = [], torch.ones(num_envs, dtype=torch.long)
        self.progress_buf = self.slide.time
        self._seen = {"obs": self.slide.obs, "states": self.slide.state}
        self._info = self.slide.info() | {"time_outs": self.slide.late}
        if has_reset_buf:
            self.reset_buf = self._done
        else:
            self.step(torch.zeros(num_envs, 1))

    def update_dr_params(self, level):
        self.levels.append(level)

    def reset(self):
        return self._seen

    def step(self, action):
        slide = self.slide
        self.actions.append(action)
        slide.move(action)
        slide.begin(self._done > 0)
        slide.judge()
        slide.look()
        self._done[:] = slide.over | slide.late
        return self._seen, slide.reward, self._done, self._info


class AnymalTerrain(VecTask):
    """It resets within the step, and makes a new `reset_buf` without reading the old one. An
    episode ends a step short of the declared limit, and `time_outs` is computed after the reset."""

    max_episode_length = LIMIT + 1

    def step(self, action):
        slide = self.slide
        slide.move(action)
        slide.judge()
        self.reset_buf = slide.over | slide.late
        slide.begin(self.reset_buf)
        slide.look()
        self._info["time_outs"] = (self.progress_buf >= LIMIT) & self.reset_buf
        return self._seen, slide.reward, self.reset_buf, self._info


class ShadowHand(VecTask):
    """It resets late, but clears `progress_buf` as soon as it reaches its goal."""

    def step(self, action):
        returned = super().step(action)
        self.progress_buf[self.slide.success > 0] = 0
        return returned


class IsaacLab(Double):
    single_action_space, step_dt, group = SlideEnv.action_space, 0.05, "policy"

    def __init__(self, num_envs, final_obs=False, auto_reset=True, finite=False, **told):
        super().__init__(num_envs, **told)
        self.cfg = SimpleNamespace(auto_reset=auto_reset, is_finite_horizon=finite)
        self.cfg.compute_final_obs = final_obs
        self._gives_final, self._extras = final_obs, self.slide.info() | {"log": {"x": 1.0}}
        self._seen = {self.group: self.slide.obs, "critic": self.slide.state}

    def reset(self, seed=None, env_ids=None):
        if env_ids is None:
            env_ids = slice(None)
            self.slide.episode[:] = -1
        self.slide.begin(env_ids)
        self.slide.judge()
        self.slide.look()
        return self._seen, self._extras

    def step(self, action):
        slide = self.slide
        assert self.cfg.auto_reset or not (slide.over | slide.late).any(), "reset them first"
        self.actions.append(action)
        slide.move(action)
        slide.judge()
        slide.look()
        done = slide.over | slide.late
        if self._gives_final and done.any():
            self._extras["final_obs"] = {key: group.clone() for key, group in self._seen.items()}
        if self.cfg.auto_reset:
            slide.begin(done)
            slide.look()
        return self._seen, slide.reward, slide.over, slide.late, self._extras


class Lift(IsaacLab):
    """Its `policy` group says nothing of where the point is."""

    def __init__(self, num_envs, **told):
        super().__init__(num_envs, **told)
        obs, state = self.slide.obs, self.slide.state
        self._seen = {"policy": obs[:, 1:], "proprio": obs[:, :1], "perception": state}
        self._seen["camera"] = torch.full((num_envs, 2, 2, 1), 51, dtype=torch.uint8)


class Mjlab(IsaacLab):
    single_action_space, group = SimpleNamespace(low=LOW, high=HIGH, shape=(1,)), "actor"

    def __init__(self, num_envs, **told):
        super().__init__(num_envs, **told)
        del self.cfg.compute_final_obs


def in_a_wrapper(num_envs):
    """As `gymnasium.make` returns it."""
    env = IsaacLab(num_envs)
    return SimpleNamespace(unwrapped=env, reset=env.reset, step=env.step)


def of_five():
    return VecTask(5)


def not_a_simulator():
    return SlideEnv()


def broken():
    raise OSError("no graphics card")
