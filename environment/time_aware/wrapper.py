"""The clocks, inputs, reward and cost of time awareness."""

import dataclasses
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from environment.common.errors import MissingSignal, NoEffect, UserError
from environment.contract import BatchedEnv, EnvSpec, Observation, Step
from environment.time_aware.bounds import BoundsTable, restartable_game
from environment.time_aware.settings import HIGHEST_RATIO, LOWEST_RATIO, TimeSettings
from environment.wrapper import WRAPPERS, Wrapper

COST = "instability_cost"
PAUSED, KEPT_REWARD = "clocks_paused", "kept_reward"
"""A task's optional signals: a step that takes no time, and a reward that every stage pays."""
MOST_COST, MOST_MISMATCH, MOST_RANDOM_PEAK = 10.0, 5.0, 1.5
_TIME_INPUTS = {"kind": "box", "shape": [2], "scale": 1.0}


class Clocks(NamedTuple):
    """[rows] each, for the episodes in progress."""

    ratio: Tensor
    remaining: Tensor
    """τ."""
    peak: Tensor
    """P."""
    schedule: Tensor
    """T/ρ, by the ratio that the episode began with, until --ratio-changes moves it."""
    steps: Tensor
    instability: Tensor


@WRAPPERS.register("time_aware")
class TimeAware(Wrapper):
    """Observations gain ρ and τ. Critics also get the seconds to the episode limit, I, ρP and the
    seconds to the schedule. In the mode `fastest`, and for a teacher, only the first is added."""

    Settings = TimeSettings
    settings: TimeSettings

    def __init__(self, env: BatchedEnv, settings: TimeSettings, seed: int) -> None:
        super().__init__(env, settings, seed)
        assert self.spec.step_seconds and self.spec.horizon
        self.step_seconds = self.spec.step_seconds
        self._limit = self.spec.horizon * self.step_seconds
        observation, bounds = env.observe(), settings.time_bounds
        self._device, self._random = observation.obs.device, torch.Generator().manual_seed(seed)
        self._table = bounds and BoundsTable(bounds, self._device)
        self._starts = np.array(bounds.starts if bounds and not settings.fresh_starts else ())
        self._game = restartable_game(env)
        if len(self._starts) and not self._game:
            raise UserError("This task cannot play the starts in its table: add --fresh-starts.")
        self.clocks = Clocks(*torch.zeros(len(Clocks._fields), env.num_rows, device=self._device))
        self.last = self.clocks
        """The clocks after the last action, before any reset."""
        everywhere = torch.ones(env.num_rows, dtype=torch.bool, device=self._device)
        self._begin(everywhere, everywhere, observation)

    @classmethod
    def replaced_by(cls, changes: Collection[str]) -> tuple[str, ...]:
        if "time_ratio" in changes or "finish_in" in changes:
            return "time_ratio", "ratio_changes", "finish_in"
        return ()

    @staticmethod
    def read_clocks(shown: Observation, spec: EnvSpec) -> tuple[Tensor, Tensor, Tensor]:
        """[rows] each, from an observation with time inputs: the ratio, the seconds that have
        passed, and the schedule."""
        assert shown.state is not None and spec.horizon and spec.step_seconds
        elapsed = spec.horizon * spec.step_seconds - shown.state[:, -4]
        return shown.obs[:, -2], elapsed, elapsed + shown.state[:, -1]

    @classmethod
    def describe(cls, spec: EnvSpec, settings: TimeSettings) -> EnvSpec:
        if spec.step_seconds and settings.step_seconds:
            message = f"--step-seconds has no effect: this task declares {spec.step_seconds:g} s."
            raise NoEffect("step_seconds", message)
        if not (step_seconds := spec.step_seconds or settings.step_seconds):
            raise UserError("Time awareness needs the task's control period: give --step-seconds.")
        if not spec.horizon:
            raise UserError("Time awareness needs a task with a step limit.")
        if (settings.finish_in or 0) > (limit := spec.horizon * step_seconds) + 1e-9:
            raise UserError(f"--finish-in must be at most {limit:g}: episodes end at {limit:g} s.")
        if settings.time_bounds and max(settings.time_bounds.entries) >= spec.obs_size:
            raise UserError("--time-bounds was measured on a task with larger observations.")
        spec = dataclasses.replace(spec, step_seconds=step_seconds, state_size=spec.state_size + 1)
        if settings.time_mode == "fastest":
            return spec
        parts = [["task", spec.observation], ["time", _TIME_INPUTS]]
        ends = (*settings.time_ratio, LOWEST_RATIO, HIGHEST_RATIO)
        return dataclasses.replace(
            spec,
            observation={"kind": "parts", "parts": parts},
            state_size=spec.state_size + 3,
            signals=(*spec.signals, COST),
            one_hot_blocks=(),
            commands=(("time ratio", min(ends), max(ends)),),
        )

    def observe(self) -> Observation:
        return self._shown(self.env.observe())

    def step(self, action: Tensor) -> Step:
        step, old = self.env.step(action), self.clocks
        instability = self._instability(step) * step.valid
        ticking = step.valid
        if PAUSED in step.signals:
            ticking = ticking & ((step.signals[PAUSED] <= 0) | (old.steps == 0))
        self.last = self.clocks = clocks = old._replace(
            remaining=old.remaining - old.ratio * self.step_seconds * ticking,
            steps=old.steps + ticking,
            instability=torch.where(step.valid, instability, old.instability),
        )
        if self.settings.ratio_changes:
            self._change_ratios(ticking & ~step.done)
        signals, done, final = step.signals, step.done, self._shown(step.final)
        if self.settings.time_mode != "fastest":
            excess = instability - clocks.ratio * clocks.peak
            signals = signals | {COST: excess.clamp(0, MOST_COST)}
        won = done & (signals["success"] > 0) if "success" in signals else torch.zeros_like(done)
        reward = self._pay() * won + signals.get(KEPT_REWARD, 0)
        # A simulator that resets late shows an episode's start only after a wasted step.
        starting = done | (clocks.steps == 0)
        if starting.any():
            following = self._shown(self._begin(starting, done, step.next))
        else:
            following = final if step.next is step.final else self._shown(step.next)
        # The limit is part of the task here, so nothing follows it.
        return dataclasses.replace(
            step,
            next=following,
            final=final,
            reward=reward,
            terminated=done,
            truncated=torch.zeros_like(done),
            signals=signals,
        )

    def command(self, where: Tensor, values: Tensor) -> None:
        """Change the ratio. The remaining time goes on from where it is, and the schedule stays."""
        ratio = torch.where(where, values[:, 0], self.clocks.ratio)
        self.clocks = self.clocks._replace(ratio=ratio)

    def state_dict(self) -> dict[str, Any] | None:
        inner = self.env.state_dict()
        own = {"clocks": torch.stack(self.clocks), "random": self._random.get_state()}
        return inner and {"inner": inner, **own}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state["inner"])
        self.clocks = Clocks(*state["clocks"].to(self._device))
        self._random.set_state(state["random"])

    def _instability(self, step: Step) -> Tensor:
        name = self.settings.instability_signal
        if name not in step.signals:
            raise MissingSignal(
                f"Time awareness needs `{name}`, the speed of the task's objects, in every step's "
                f"info. This task gave: {', '.join(step.signals) or 'nothing'}. "
                "--instability-signal names another key."
            )
        return step.signals[name]

    def _change_ratios(self, going_on: Tensor) -> None:
        """Not once the remaining time has run out, or lateness could be forgiven."""
        clocks, draws = self.clocks, torch.rand(2, self.num_rows, generator=self._random)
        draws = draws.to(self._device)
        probability = self.settings.ratio_changes * self.step_seconds / clocks.schedule
        changing = going_on & (clocks.remaining > 0) & (draws[0] < probability)
        ratio = self._drawn_ratio(draws[1]).where(changing, clocks.ratio)
        due = clocks.steps * self.step_seconds + clocks.remaining / ratio
        self.clocks = clocks._replace(ratio=ratio, schedule=due.where(changing, clocks.schedule))

    def _drawn_ratio(self, uniform: Tensor) -> Tensor:
        low, high = self.settings.time_ratio[0], self.settings.time_ratio[-1]
        return low + (high - low) * uniform

    def _pay(self) -> Tensor:
        """What a success would earn now."""
        settings, elapsed = self.settings, self.clocks.steps * self.step_seconds
        if settings.time_mode != "punctual":
            return settings.success_reward + settings.time_price * (self._limit - elapsed)
        unit = self.clocks.schedule if settings.relative_mismatch else 1.0
        mismatch = ((self.clocks.schedule - elapsed).abs() / unit).clamp(max=MOST_MISMATCH)
        return (settings.success_reward - settings.time_price * mismatch).clamp(min=0)

    def _begin(self, starting: Tensor, is_new: Tensor, observation: Observation) -> Observation:
        """Set the clocks of the `starting` rows, with a ratio drawn for those that are new."""
        rows = starting.nonzero()[:, 0]
        draws = torch.rand(3, len(rows), generator=self._random).to(self._device)
        ratio = torch.where(is_new[rows], self._drawn_ratio(draws[0]), self.clocks.ratio[rows])
        if not self._table:
            seconds, peak = self._limit * draws[1], MOST_RANDOM_PEAK * draws[2]
        elif len(self._starts):
            assert self._game
            chosen = (draws[1] * len(self._starts)).long()
            self._game.restart(rows.cpu().numpy(), self._starts[chosen.cpu().numpy()])
            observation, (seconds, peak) = self.env.observe(), self._table.measured[chosen].T
        else:
            seconds, peak = self._table.estimate(observation.obs[rows]).T
        if self.settings.finish_in:
            ratio = seconds / self.settings.finish_in
        zero = torch.zeros_like(ratio)
        first = torch.stack(Clocks(ratio, seconds, peak, seconds / ratio, zero, zero))
        self.clocks = Clocks(*torch.stack(self.clocks).index_copy_(1, rows, first))
        return observation

    def _shown(self, observation: Observation) -> Observation:
        clocks = self.clocks
        elapsed = clocks.steps * self.step_seconds
        hidden = _extended(observation.state, self._limit - elapsed)
        if self.settings.time_mode == "fastest":
            return dataclasses.replace(observation, state=hidden)
        bound = clocks.ratio * clocks.peak
        return dataclasses.replace(
            observation,
            obs=_extended(observation.obs, clocks.ratio, clocks.remaining),
            state=_extended(hidden, clocks.instability, bound, clocks.schedule - elapsed),
            teacher_obs=observation.obs,
            teacher_state=hidden,
        )


def _extended(inputs: Tensor | None, *columns: Tensor) -> Tensor:
    added = torch.stack(columns, 1)
    return added if inputs is None else torch.cat([inputs, added], 1)
