"""The values that tuning may give a setting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from environment.common.errors import did_you_mean
from environment.common.settings import plain_types
from environment.common.typed_values import read_number
from experiments.jobs.job import FREE_TO_CHANGE
from learning.config.groups import all_groups

_NOT_SEARCHED = {
    "num_env_steps": "every trial has the same budget",
    **dict.fromkeys(("eval_episodes", "eval_repeats"), "every trial takes the same test"),
}
_FORMS = "a list of choices in [ ], or a range such as {low: 1e-4, high: 1e-2, log: true}"


@dataclass(frozen=True)
class Range:
    """Any number from `low` to `high`, and only whole ones if those are of type int."""

    low: float
    high: float
    log: bool

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    def rounded(self, value: float) -> float:
        """To about three digits, so that a table can give the very value that was trained with."""
        if self.is_whole:
            return int(value)
        scale = min(abs(value) or math.inf, self.high - self.low)
        return min(max(round(value, 2 - math.floor(math.log10(scale))), self.low), self.high)


Space = dict[str, Range | list[Any]]
"""By setting: a range, or the choices as they were written."""


def read_space(written: Mapping[str, Any]) -> Space:
    """Raises `ValueError` with the cause, for the file's reader to locate."""
    fields = {name: field for group in all_groups() for name, field in group.model_fields.items()}
    space: Space = {}
    for name, values in written.items():
        if name not in fields:
            raise ValueError(f"unknown key {name}.{did_you_mean(name, fields)}")
        if name in _NOT_SEARCHED or name in FREE_TO_CHANGE:
            reason = _NOT_SEARCHED.get(name, "it does not change what is learned")
            raise ValueError(f"{name} cannot be searched: {reason}.")
        if isinstance(values, dict):
            space[name] = _read_range(name, values, plain_types(fields[name].annotation))
        elif isinstance(values, list) and values:
            space[name] = values
        else:
            raise ValueError(f"{name} needs {_FORMS}, not {values!r}.")
    return space


def size_of(space: Space) -> float:
    """How many points it has, which is infinite with a range of real numbers."""
    return math.prod(
        len(each)
        if isinstance(each, list)
        else each.high - each.low + 1
        if each.is_whole
        else math.inf
        for each in space.values()
    )


def corners(space: Space) -> list[dict[str, Any]]:
    """A few points that between them have every choice and both ends of every range. The nth has
    the nth choice of each setting that has so many."""
    values = {
        name: each if isinstance(each, list) else [each.low, each.high]
        for name, each in space.items()
    }
    return [
        {name: each[min(at, len(each) - 1)] for name, each in values.items()}
        for at in range(max(map(len, values.values())))
    ]


def _read_range(name: str, written: Mapping[str, Any], kinds: set[Any]) -> Range:
    if not {"low", "high"} <= written.keys() <= {"low", "high", "log"}:
        raise ValueError(f"{name} needs {_FORMS}.")
    if not kinds & {int, float}:
        raise ValueError(f"{name} is not a number, so it needs a list of choices in [ ].")
    kind, ends = float if float in kinds else int, []
    for key in ("low", "high"):
        try:
            number = read_number(written[key], is_whole=kind is int)
        except ValueError as error:
            raise ValueError(f"{name}: {key} {error}.") from None
        if not (isinstance(number, int | kind) and math.isfinite(number)):
            raise ValueError(f"{name}: {key} needs a {'whole ' * (kind is int)}number.")
        ends.append(kind(number))
    if not isinstance(log := written.get("log", False), bool):
        raise ValueError(f"{name}: log takes true or false.")
    if ends[0] >= ends[1]:
        raise ValueError(f"{name}: low must be below high.")
    if log and ends[0] <= 0:
        raise ValueError(f"{name}: with log, low must be above 0.")
    return Range(ends[0], ends[1], log)
