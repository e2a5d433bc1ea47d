"""The contract of IsaacGymEnvs, whose tasks reset one step late, or within the step."""

from typing import Any

import torch
from torch import Tensor

from environment.common.errors import UserError
from environment.isaac.reading import Groups, Views, read_column, read_signals
from environment.isaac.simulator import Simulator, Transition, core_of, unpack, where_done

LONGEST_WAIT = 10_000
"""Steps for an episode to end by itself, where a task declares no limit."""


class VecTaskSimulator(Simulator):
    """In most tasks, the step after an ending wastes its action and shows the next episode's
    start. A few, such as AnymalTerrain, reset within the step that ends an episode. Those have
    cleared `progress_buf` by the time that `time_outs` is computed from it, which stays false."""

    keys = {"obs": ("obs",), "state": ("states",)}  # noqa: RUF012 (a ClassVar)

    def __init__(self, env: Any, groups: Groups) -> None:
        core = core_of(env)
        space = core.act_space if hasattr(core, "act_space") else core.action_space
        seconds = core.dt * getattr(core, "control_freq_inv", 1) if hasattr(core, "dt") else None
        super().__init__(env, env.reset(), groups, space, seconds)
        self._resets_at_once: bool | None = None
        """The first restart finds out."""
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
            return self._end_every_episode()
        if self._steps_since_restart is not None:
            self._left_over = ~self._resetting
            self._steps_since_restart = 0
        return self.reader.read(self.env.reset())

    def step(self, action: Tensor) -> Transition:
        ages = self._ages() + 1 if self._resets_at_once else None
        names = "observations", "reward", "done", "info"
        observations, reward, done, info = unpack(self.env.step(action), "step", *names)
        views, signals = self.reader.read(observations), read_signals(info, self.num_envs)
        done = read_column(done, "done", self.num_envs, torch.bool)
        timed_out = info.get("time_outs", self._flags(False))
        timed_out = read_column(timed_out, "time_outs", self.num_envs, torch.bool).to(self.device)
        if ages is not None:
            timed_out = timed_out | (ages >= self.core.max_episode_length - 1)
        succeeded = signals.get("success", self._flags(False)).to(self.device) > 0
        # A success on the last step is a time-out too. One that came earlier ends nothing.
        truncated = done & timed_out & ~(succeeded & ~self._succeeded)
        valid = ~(self._resetting | self._left_over)
        if self._resets_at_once:
            final, self._succeeded = where_done(done, self._views, views), succeeded & ~done
        else:
            final, self._resetting, self._succeeded = views, done, succeeded & ~self._resetting
        self._views: Views = views
        self._wait_for_left_overs(done)
        reward = read_column(reward, "reward", self.num_envs, torch.float32)
        return Transition(views, final, reward, done & ~truncated, truncated, valid, signals)

    def _end_every_episode(self) -> Views:
        core = self.core
        has_clock = hasattr(core, "progress_buf") and hasattr(core, "max_episode_length")
        core.reset_buf.fill_(1)
        if has_clock and self._resets_at_once is not False:
            # A task that resets at once overwrites `reset_buf` unread, so run out its time.
            core.progress_buf.fill_(int(core.max_episode_length))
        self._resetting = self._flags(True)
        idle = self.step(torch.zeros(self.num_envs, *self.spec.action.shape, device=self.device))
        if self._resets_at_once is None:
            # Not judged at each ending: some late tasks also clear `progress_buf` at a goal.
            ended = idle.terminated | idle.truncated
            self._resets_at_once = has_clock and bool((ended & (self._ages() == 0)).all())
        if self._resets_at_once:
            self._resetting = self._succeeded = self._flags(False)
        return idle.next

    def _ages(self) -> Tensor:
        ages = read_column(self.core.progress_buf, "progress_buf", self.num_envs, torch.long)
        return ages.to(self.device)

    def _wait_for_left_overs(self, done: Tensor) -> None:
        self._left_over = self._left_over & ~done
        self._steps_since_restart = steps = (self._steps_since_restart or 0) + 1
        if steps == (self.spec.horizon or LONGEST_WAIT) + 1 and self._left_over.any():
            raise UserError(
                f"an episode has not ended in {steps:,} steps, and there is no reset_buf with "
                "which to start a new one."
            )
