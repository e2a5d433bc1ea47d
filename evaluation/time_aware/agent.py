"""A time-aware policy for the user's own loop."""

import math
from typing import Any

import torch

from environment import UserError
from environment.adapters.reading import find_mask
from environment.spaces import flatten
from environment.time_aware import BoundsTable
from evaluation.time_aware.trial import bounds_of
from learning import Agent


class TimedAgent:
    """Keeps the clock for an agent from `load_agent`. Call `begin` as each episode starts, then
    `act` and `observe` in turn. `ratio` may be changed at any time."""

    def __init__(self, agent: Agent, ratio: float = 1.0) -> None:
        self.agent, self.ratio = agent, ratio
        self._table, self._spec = BoundsTable(bounds_of(agent.trained)), agent.trained.policy.spec
        self.remaining: float | None = None
        """τ, in the policy's own seconds. It is None between episodes."""

    def begin(self, obs: Any, seconds: float | None = None) -> float:
        """Start the clock, and return the schedule. `seconds` asks for one, and sets the ratio."""
        if seconds is not None and not 0 < seconds < math.inf:
            raise UserError(f"seconds must be above 0, not {seconds}.")
        try:
            flat = flatten(self._spec.observation, {"task": obs, "time": (1, 1)}, 1)
        except (ValueError, LookupError, TypeError) as error:
            raise UserError(f"The observation does not fit this agent's task: {error}") from None
        self.remaining = float(self._table.estimate(torch.from_numpy(flat))[0, 0])
        if seconds is not None:
            self.ratio = self.remaining / seconds
        return self.remaining / self.ratio

    def act(self, obs: Any, mask: Any = None, deterministic: bool = True) -> Any:
        mask = find_mask(obs, {}) if mask is None else mask
        action = self.agent.act(self._with_time(obs), mask, deterministic)
        assert self.remaining is not None and self._spec.step_seconds
        self.remaining -= self.ratio * self._spec.step_seconds
        return action

    def observe(self, next_obs: Any, reward: float, done: bool) -> None:
        self.agent.observe(self._with_time(next_obs), reward, done)
        if done:
            self.remaining = None

    @property
    def ratio(self) -> float:
        return self._ratio

    @ratio.setter
    def ratio(self, ratio: float) -> None:
        if not 0 < ratio < math.inf:
            raise UserError(f"The time ratio must be above 0, not {ratio}.")
        self._ratio = ratio

    def _with_time(self, obs: Any) -> dict[str, Any]:
        if self.remaining is None:
            raise UserError("The clock is not running: call begin(obs) as each episode starts.")
        return {"task": obs, "time": (self.ratio, self.remaining)}
