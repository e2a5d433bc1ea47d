"""Reading what outside environments return: observations, action masks and `info`."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array
from environment.common.errors import UserError
from environment.pictures import shrunk
from environment.spaces import ActionSpec, Space, flatten

MASK = "action_mask"
COST = "cost"
SUCCESS_KEYS = ("is_success", "success")
_SEQUENCES = (tuple, list)
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


def without_mask(space: Space) -> Space:
    """The rest stays a Dict, so that a trained agent reads the environment's own observations."""
    if isinstance(space, spaces.Dict) and MASK in space.spaces and len(space.spaces) > 1:
        return spaces.Dict([(key, part) for key, part in space.items() if key != MASK])
    return space


def snapshot(value: Any) -> Any:
    """A copy that stays as it is when the environment refills its arrays."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) is dict:
        return {key: snapshot(part) for key, part in value.items()}
    return copy.deepcopy(value)


def unpack(returned: Any, method: str, *names: str) -> Sequence[Any]:
    if not isinstance(returned, _SEQUENCES) or len(returned) != len(names):
        raise UserError(
            f"its {method}() must return ({', '.join(names)}), not {kind_of(returned)}."
        )
    return returned


def require_mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if type(value) is not dict and not isinstance(value, Mapping):
        raise UserError(f"its {name} must be a dict, not {kind_of(value)}.")
    return value


def read_number(value: Any, name: str) -> float:
    """A reward or a flag, which may come in an array or a tensor of one element."""
    try:
        return float(value if isinstance(value, _NUMBERS) else np.asarray(value).item())
    except (TypeError, ValueError):
        raise UserError(f"its {name} must be a single value, not {value!r:.80}.") from None


def read_flag(value: Any, name: str) -> bool:
    return value is not False and value is not None and read_number(value, name) != 0


def kind_of(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return "None" if value is None else f"an object of type {type(value).__name__}"


def find_mask(observation: Any, info: Mapping[str, Any]) -> Any:
    if isinstance(observation, dict) and MASK in observation:
        return observation[MASK]
    return info.get(MASK)


def read_mask(mask: Any, action: ActionSpec) -> Array:
    """[action width] bool, from flat flags or from any mask that `space.sample` takes."""
    flags = _flags(mask, action)
    if action.parts > 1 and flags.any():
        # As in Gymnasium, a choice that has no legal option takes its first.
        firsts = np.cumsum((0, *action.widths[:-1]))
        flags[firsts] |= ~np.logical_or.reduceat(flags, firsts)
    return flags


def _flags(mask: Any, action: ActionSpec) -> Array:
    flags = np.ones(action.width, bool)
    if mask is None or not action.has_choices:
        return flags
    if isinstance(mask, Mapping):
        keys = [key for key, _ in action.fields]
        if not mask.keys() <= set(keys):
            raise UserError(f"The action mask has the keys {list(mask)}, and its space {keys}.")
        return np.concatenate([_flags(mask.get(key), field) for key, field in action.fields])
    if action.fields and _is_nested(mask) and len(mask) == len(action.fields):
        pairs = zip(mask, action.fields, strict=True)
        return np.concatenate([_flags(part, field) for part, (_, field) in pairs])
    values, wanted = _ravel(mask), sum(action.options)
    if values.dtype.kind not in "biuf" or (values.dtype != bool and not (values >= 0).all()):
        raise UserError(f"An action mask must hold 0 or 1 for each action, not {mask!r:.80}.")
    if len(values) == action.parts and action.dtype == "int8" and set(action.options) == {2}:
        # MultiBinary: a bit must be 0, must be 1, or with 2 is free.
        return np.stack([values != 1, values != 0], 1).ravel()
    if action.is_mixed and len(values) == action.width:
        values = values[~action.is_real.repeat(action.widths)]
    if len(values) != wanted:
        raise UserError(f"The action mask has {len(values)} entries, not {wanted}.")
    flags[~action.is_real.repeat(action.widths) if action.is_mixed else slice(None)] = values != 0
    return flags


def _is_nested(mask: Any) -> bool:
    return isinstance(mask, tuple | list) and len(mask) > 0 and not np.isscalar(mask[0])


def _ravel(mask: Any) -> Array:
    return np.concatenate([_ravel(part) for part in mask]) if _is_nested(mask) else np.ravel(mask)


def flatten_each(
    form: dict[str, Any],
    observations: Sequence[Any],
    rows: Sequence[int],
    picture_size: int | None = None,
) -> Array:
    try:
        small = (
            [shrunk(form, one, picture_size) for one in observations]
            if picture_size
            else observations
        )
        if form["kind"] == "parts":
            return np.concatenate([flatten(form, one, 1) for one in small])
        return flatten(form, small, len(small))
    except (ValueError, TypeError, LookupError) as error:
        if len(rows) > 1:
            for row, observation in zip(rows, observations, strict=True):
                flatten_each(form, [observation], [row], picture_size)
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


def _advised_action(name: str, value: Any) -> dict[str, float]:
    """A continuous action is `advice/0`, `advice/1` and so on, and `advice` says it is there."""
    parts = np.ravel(value)
    if parts.dtype.kind not in "iuf" or not np.isfinite(parts).all():
        return {}
    return {name: 1.0} | {f"{name}/{at}": float(part) for at, part in enumerate(parts)}


class InfoReader:
    """One environment's finite numeric `info` values. Signals are summed over an episode, so
    success is given once: at the end, as it was last reported."""

    def __init__(self) -> None:
        self._success: float | None = None

    def read(self, info: Mapping[str, Any]) -> dict[str, float]:
        numbers: dict[str, float] = {}
        for key, value in info.items():
            if isinstance(value, np.ndarray) and not value.ndim:
                value = value.item()
            if key == COST:
                numbers |= _cost_channels(value)
            elif isinstance(value, np.ndarray | list | tuple) and str(key).startswith("advice"):
                numbers |= _advised_action(key, value)
            if isinstance(value, _NUMBERS) and math.isfinite(value):
                if key in SUCCESS_KEYS:
                    self._success = float(value > 0)
                else:
                    numbers[str(key)] = float(value)
        return numbers

    def end_episode(self) -> dict[str, float]:
        success, self._success = self._success, None
        return {} if success is None else {"success": success}
