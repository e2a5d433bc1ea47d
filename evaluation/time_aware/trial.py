"""A policy's mean actions in a time-aware task, and what each of its episodes came to."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import BatchedEnv, Observation, Step, Task, UserError, Wrapper
from environment.common.arrays import Array, Rows
from environment.time_aware import Bounds, TimeAware, TimeSettings
from evaluation.tasks import choose_task
from learning.acting.high_level import HighLevelSettings
from learning.acting.player import Player, PolicyActor, play
from learning.checkpoints.trained import Trained
from learning.model.policy import LatentPolicy

MOVING = 0.01
"""The instability from which an object counts as moving."""

Episodes = dict[str, Array]
"""For each measure, its value in each of some episodes."""


class Trial:
    """Between steps, the caller may change the ratio or restart an episode."""

    def __init__(self, env: BatchedEnv, policy: LatentPolicy, stretch: int = 1) -> None:
        """With `stretch`, each action is that many times smaller and lasts that many steps."""
        self.env, self._stretch = env, stretch
        while isinstance(env, Wrapper) and not isinstance(env, TimeAware):
            env = env.env
        assert isinstance(env, TimeAware)
        self.timed = env
        self._actor = PolicyActor(Player(policy, env.num_rows), deterministic=True)
        self._sees_time = policy.spec.obs_size == self.env.spec.obs_size
        self._totals = torch.zeros(4, env.num_rows, device=policy.device)
        self.first_obs = self._for_policy(self.env.observe()).obs
        """What the policy saw as each row's latest episode began."""
        self._held: Tensor | float = 0.0
        self._age = torch.zeros_like(env.clocks.steps)
        """Of each row's episode, in steps. The clocks may pause."""

    def act(self, obs: Observation) -> Tensor:
        obs, steps = self._for_policy(obs), self.timed.clocks.steps
        self.first_obs = torch.where(steps[:, None] == 0, obs.obs, self.first_obs)
        self._age = torch.where(steps == 0, 0, self._age + 1)
        action, self._is_due = self._actor.act(obs), self._age % self._stretch == 0
        if self._stretch > 1:
            centre, scale, low, high = map(action.new_tensor, self.env.spec.action.scaling)
            rest = (torch.zeros_like(low).clamp(low, high) - centre) / scale
            smaller = rest + (action - rest) / self._stretch
            action = self._held = torch.where(self._is_due[:, None], smaller, self._held)
        return action

    def observe(self, step: Step) -> None:
        final, valid = self._for_policy(step.final), step.valid & self._is_due
        self._actor.observe(dataclasses.replace(step, final=final, valid=valid))

    @torch.no_grad()
    def step(self, is_slow: Tensor | bool = False) -> tuple[Rows, Episodes]:
        """The rows whose episode ended, and those episodes. `is_slow` marks a slow stage."""
        self.outcome = step = next(play(self.env, self))
        clocks, seconds = self.timed.last, self.timed.step_seconds
        now = clocks.instability * step.valid
        self._totals[0].clamp_(min=now)
        self._totals[1:] += torch.stack([now, now * is_slow, (now >= MOVING) * seconds])
        duration, ended = clocks.steps * seconds, step.done
        peak, summed, slow, moving = self._totals
        measures = {
            "success": step.signals.get("success", torch.zeros_like(now)) > 0,
            "duration": duration,
            "schedule": clocks.schedule,
            "mismatch": (duration - clocks.schedule).abs(),
            "relative_mismatch": (duration / clocks.schedule - 1).abs(),
            "peak_instability": peak,
            "summed_instability": summed,
            "slow_instability": slow,
            "bound": clocks.ratio * clocks.peak,
            "time_moving": moving,
        }
        values = torch.stack(list(measures.values()))[:, ended].double().cpu().numpy()
        self._totals[:, ended] = 0
        return np.flatnonzero(ended.cpu().numpy()), dict(zip(measures, values, strict=True))

    def _for_policy(self, observation: Observation) -> Observation:
        obs = observation.obs if self._sees_time else observation.teacher_obs
        assert obs is not None
        return dataclasses.replace(observation, obs=obs, state=None)


def bounds_of(trained: Trained) -> Bounds:
    if not (bounds := trained.config[TimeSettings].time_bounds):
        raise UserError("This agent is not time-aware: it was trained without --time-bounds.")
    if trained.config[HighLevelSettings].low_level_policy:
        raise UserError("This agent chooses ratios for another: give its --low-level-policy.")
    return bounds


def task_at(trained: Trained, ratio: float, changes: Mapping[str, Any] | None = None) -> Task:
    """A time-aware agent's task at one ratio, from starts that it has never seen."""
    own = {"time_ratio": ratio, "fresh_starts": bool(bounds_of(trained).starts)}
    return choose_task(trained, {**(changes or {}), **own})


@contextmanager
def open_trial(
    task: Task, policy: LatentPolicy, rows: int, seed: int, stretch: int = 1, **options: Any
) -> Iterator[Trial]:
    with closing(task.make(task.pools.eval, rows, seed, device=policy.device, **options)) as env:
        yield Trial(env, policy, stretch)


def joined(parts: list[Episodes]) -> Episodes:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
