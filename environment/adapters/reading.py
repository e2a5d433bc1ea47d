"""Reading what outside environments return: observations, action masks and `info`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array
from environment.common.errors import UserError
from environment.spaces import Space, flatten

MASK = "action_mask"
COST = "cost"
SUCCESS_KEYS = ("is_success", "success")
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


def without_mask(space: Space) -> Space:
    """The rest stays a Dict, so that a trained agent reads the environment's own observations."""
    if isinstance(space, spaces.Dict) and MASK in space.spaces and len(space.spaces) > 1:
        return spaces.Dict([(key, part) for key, part in space.items() if key != MASK])
    return space


def find_mask(observation: Any, info: Mapping[str, Any]) -> Any:
    if isinstance(observation, dict) and MASK in observation:
        return observation[MASK]
    return info.get(MASK)


def flat_mask(mask: Any, width: int, row: int) -> Array:
    """A mask, or a sequence of masks with one for each choice, as one row of flags."""
    is_nested = isinstance(mask, tuple | list) and len(mask) and np.ndim(mask[0])
    flat = np.concatenate([np.ravel(part) for part in mask]) if is_nested else np.ravel(mask)
    if len(flat) != width:
        raise UserError(
            f"The action mask of environment {row} has {len(flat)} entries, not {width}."
        )
    return flat != 0


def flatten_each(form: dict[str, Any], observations: Sequence[Any], rows: Sequence[int]) -> Array:
    try:
        if form["kind"] == "parts":
            return np.concatenate([flatten(form, one, 1) for one in observations])
        return flatten(form, observations, len(observations))
    except (ValueError, TypeError, LookupError) as error:
        if len(rows) > 1:
            for row, observation in zip(rows, observations, strict=True):
                flatten_each(form, [observation], [row])
        raise UserError(
            f"Environment {rows[0]} returned an observation that does not fit its space: {error}"
        ) from None


def _cost_channels(value: Any) -> dict[str, float]:
    """A list of costs is `cost/0`, `cost/1` and so on. None may be lost for being NaN."""
    costs = np.ravel(value)
    if costs.dtype.kind not in "biuf":
        return {}
    if not np.isfinite(costs).all():
        raise UserError(f"it returned {value} in its cost.")
    return {f"{COST}/{at}": float(cost) for at, cost in enumerate(costs) if np.ndim(value)}


class InfoReader:
    """One environment's finite numeric `info` values. Signals are summed over an episode, so
    success is given once: at the end, as it was last reported."""

    def __init__(self) -> None:
        self._success: float | None = None

    def read(self, info: Mapping[str, Any], ended: bool) -> dict[str, float]:
        numbers: dict[str, float] = {}
        for key, value in info.items():
            if isinstance(value, np.ndarray) and not value.ndim:
                value = value.item()
            if key == COST:
                numbers |= _cost_channels(value)
            if isinstance(value, _NUMBERS) and math.isfinite(value):
                if key in SUCCESS_KEYS:
                    self._success = float(value > 0)
                else:
                    numbers[str(key)] = float(value)
        if ended and self._success is not None:
            numbers["success"], self._success = self._success, None
        return numbers
