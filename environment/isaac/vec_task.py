"""The contract of IsaacGymEnvs, whose reset comes one step late."""

from typing import Any

import torch
from torch import Tensor

from environment.common.errors import UserError
from environment.isaac.reading import Views, read_column, read_signals
from environment.isaac.simulator import Simulator, Transition, core_of, unpack

LONGEST_WAIT = 10_000
"""Steps for an episode to end by itself, where a task declares no limit."""


class VecTaskSimulator(Simulator):
    """The step after an ending wastes its action, and shows the next episode's start."""

    keys = {"obs": ("obs",), "state": ("states",)}  # noqa: RUF012 (a ClassVar)

    def __init__(self, env: Any) -> None:
        core = core_of(env)
        space = core.act_space if hasattr(core, "act_space") else core.action_space
        seconds = core.dt * getattr(core, "control_freq_inv", 1) if hasattr(core, "dt") else None
        super().__init__(env, env.reset(), space, seconds)
        self._resetting = self._flags(False)
        self._succeeded = self._flags(False)
        self._left_over = self._flags(False)
        """Episodes that began before `restart`, and could not be ended by it."""
        self._steps_since_restart: int | None = None

    @staticmethod
    def fits(core: Any) -> bool:
        has_space = hasattr(core, "act_space") or hasattr(core, "action_space")
        return has_space and hasattr(core, "num_actions")

    def restart(self, seed: int | None) -> Views:
        """`reset` resets nothing here, and before the first step it shows empty buffers."""
        if seed is not None:
            torch.manual_seed(seed)
        if isinstance(getattr(self.core, "reset_buf", None), Tensor):
            self.core.reset_buf.fill_(1)
            self._resetting = self._flags(True)
            idle = torch.zeros(self.num_envs, *self.spec.action.shape, device=self.device)
            return self.step(idle).next
        if self._steps_since_restart is not None:
            self._left_over = ~self._resetting
            self._steps_since_restart = 0
        return self.reader.read(self.env.reset())

    def step(self, action: Tensor) -> Transition:
        names = "observations", "reward", "done", "info"
        observations, reward, done, info = unpack(self.env.step(action), "step", *names)
        views, signals = self.reader.read(observations), read_signals(info, self.num_envs)
        done = read_column(done, "done", self.num_envs, torch.bool)
        timed_out = info.get("time_outs", self._flags(False))
        timed_out = read_column(timed_out, "time_outs", self.num_envs, torch.bool).to(self.device)
        succeeded = signals.get("success", self._flags(False)).to(self.device) > 0
        # A success on the last step is a time-out too. One that came earlier ends nothing.
        truncated = done & timed_out & ~(succeeded & ~self._succeeded)
        valid = ~(self._resetting | self._left_over)
        self._resetting, self._succeeded = done, succeeded & ~self._resetting
        self._wait_for_left_overs(done)
        reward = read_column(reward, "reward", self.num_envs, torch.float32)
        return Transition(views, views, reward, done & ~truncated, truncated, valid, signals)

    def _wait_for_left_overs(self, done: Tensor) -> None:
        self._left_over = self._left_over & ~done
        self._steps_since_restart = steps = (self._steps_since_restart or 0) + 1
        if steps == (self.spec.horizon or LONGEST_WAIT) + 1 and self._left_over.any():
            raise UserError(
                f"an episode has not ended in {steps:,} steps, and there is no reset_buf with "
                "which to start a new one."
            )
