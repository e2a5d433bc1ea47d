"""The settings of time awareness."""

from typing import Annotated, Literal, Self

import pydantic

from environment.common.errors import NoEffect
from environment.common.settings import Positive, Settings, Weight, flag
from environment.time_aware.bounds import BoundsSetting

LOWEST_RATIO, HIGHEST_RATIO = 0.2, 1.0

Ratio = Annotated[float, pydantic.Field(ge=0.01, le=10)]


class TimeSettings(Settings):
    """Time awareness (`python -m experiments time-aware` sets these for each stage)"""

    time_mode: Literal["fastest", "distil", "punctual"] | None = None
    """`fastest` pays for an early success. `distil` also shows random time inputs, which a teacher
    does not see. `punctual` shows true ones, and pays for success on schedule."""
    time_bounds: BoundsSetting = None
    """The bounds.json with each start's minimum time and peak instability."""
    time_ratio: tuple[Ratio, ...] = (LOWEST_RATIO, HIGHEST_RATIO)
    """The time ratio: LOW HIGH to draw one for each episode, or one fixed value."""
    ratio_changes: Annotated[float, pydantic.Field(ge=0, le=100)] = 0.0
    """How often the ratio is drawn anew within an episode, on average. The schedule then moves to
    when the remaining time will run out at the new ratio."""
    finish_in: Positive | None = None
    """Schedule every episode for this many seconds, by the ratio that its start needs for that."""
    fresh_starts: bool = False
    """Play the task's own starts, with estimated bounds, in place of the table's."""
    success_reward: Positive = 1000.0
    """What a success pays."""
    time_price: Weight = 100.0
    """What a second is worth: one before the episode limit, or one off schedule."""
    relative_mismatch: bool = False
    """--time-price is for being off by a whole schedule, so that short schedules count as much
    as long ones."""
    instability_signal: str = "instability"
    """The signal, or key of `info`, that holds the summed speeds of the task's objects."""
    step_seconds: Positive | None = None
    """The control period, for a task that declares none."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.time_mode:
            self.needs("--time-mode")
        if self.time_mode == "fastest":
            self.needs("--time-mode distil or punctual", "time_ratio")
        if self.time_mode != "punctual":
            self.needs("--time-mode punctual", "time_bounds", "fresh_starts", "relative_mismatch")
            self.needs("--time-mode punctual", "ratio_changes", "finish_in")
        elif not self.time_bounds:
            raise ValueError(
                "--time-mode punctual needs --time-bounds FILE, which "
                "`python -m experiments time-aware` measures."
            )
        elif not self.time_bounds.starts:
            self.needs("a table that holds starts", "fresh_starts")
        if len(self.time_ratio) not in (1, 2) or self.time_ratio[0] > self.time_ratio[-1]:
            raise ValueError("--time-ratio takes one value, or LOW HIGH.")
        if self.finish_in:
            for name in {"time_ratio", "ratio_changes"}.intersection(self.changed()):
                raise NoEffect(name, f"{flag(name)} has no effect: --finish-in sets the ratio.")
        if self.time_ratio[0] == self.time_ratio[-1]:
            self.needs("--time-ratio LOW HIGH", "ratio_changes")
        return self
