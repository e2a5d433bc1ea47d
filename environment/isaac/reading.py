"""Reading what a simulator returns. It reuses its buffers, so all that is read is copied."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from environment.adapters.reading import COST, SUCCESS_KEYS
from environment.common.errors import UserError, did_you_mean
from environment.spaces import Space, describe, flat_size

Views = dict[str, Tensor]
"""[environments, size] float32, under the names of `Observation`'s fields."""
Groups = Mapping[str, Sequence[str]]
"""For some of those views, the names of groups of observations."""
GROUP_FLAGS = {"obs": "--obs-groups", "state": "--critic-groups"}


class ViewReader:
    """Flattens groups of observations, whose shapes it takes from the first ones."""

    def __init__(self, first: Any, usual: Groups, chosen: Groups, num_envs: int) -> None:
        """A view joins its `chosen` groups. Without any, it is the first `usual` one there is."""
        groups = {name: group for name, group in _as_groups(first).items() if group is not None}
        self._num_envs, self._keys = num_envs, _choose(list(groups), usual, chosen)
        used = {name for names in self._keys.values() for name in names}
        self.left_out = [str(name) for name in groups if name not in used]
        """The groups that no view holds."""
        forms: dict[str, Any] = {}
        for view, names in self._keys.items():
            parts = [[name, describe(_space_of(groups[name], name))] for name in names]
            forms[view] = {"kind": "parts", "parts": parts} if len(parts) > 1 else parts[0][1]
        self.forms = {
            view: form for view, form in forms.items() if flat_size(form) or view == "obs"
        }
        self.read(first)

    def read(self, observations: Any, partly: bool = False) -> Views:
        """With `partly`, a view that lacks one of its groups is skipped."""
        groups, views = _as_groups(observations), {}
        for view, form in self.forms.items():
            names = self._keys[view]
            if not partly or all(name in groups for name in names):
                is_joined = len(names) > 1
                views[view] = (
                    self._join(form, groups) if is_joined else self._flatten(form, groups, *names)
                )
        return views

    def _join(self, form: dict[str, Any], parts: Mapping[str, Any]) -> Tensor:
        return torch.cat([self._flatten(part, parts, name) for name, part in form["parts"]], 1)

    def _flatten(self, form: dict[str, Any], groups: Mapping[str, Any], key: str) -> Tensor:
        if form["kind"] == "parts":
            return self._join(form, _as_groups(groups.get(key)))
        shape, values = (self._num_envs, *form["shape"]), groups.get(key)
        if not isinstance(values, Tensor) or values.shape != shape:
            raise UserError(
                f"its observation {key!r} must be a tensor of shape {shape}, not {kind_of(values)}."
            )
        flat = values.detach().to(torch.float32, copy=True).reshape(self._num_envs, -1)
        return flat if form["scale"] == 1 else flat / form["scale"]


def read_column(values: Any, name: str, num_envs: int, dtype: torch.dtype) -> Tensor:
    if not _is_column(values, num_envs):
        raise UserError(
            f"its {name} must be a tensor of shape ({num_envs},), not {kind_of(values)}."
        )
    column: Tensor = values.detach().to(dtype, copy=True)
    return column.reshape(num_envs)


def read_signals(info: Mapping[str, Any], num_envs: int) -> dict[str, Tensor]:
    """The entries with a number for each environment. Only a cost stays NaN, to be refused."""
    signals = {}
    for key, values in info.items():
        if key == COST and isinstance(values, Tensor) and values.ndim == 2:
            for at, channel in enumerate(values.unbind(1)):
                signals[f"{COST}/{at}"] = read_column(channel, COST, num_envs, torch.float32)
        elif str(key).startswith("advice") and isinstance(values, Tensor) and values.ndim == 2:
            signals[key] = read_column(values.isfinite().all(1), key, num_envs, torch.float32)
            for at, part in enumerate(values.nan_to_num(0, 0, 0).unbind(1)):
                signals[f"{key}/{at}"] = read_column(part, key, num_envs, torch.float32)
        elif key == COST and _is_column(values, num_envs):
            signals[COST] = read_column(values, COST, num_envs, torch.float32)
        elif _is_column(values, num_envs) and key not in ("time_outs", "final_obs"):
            numbers = read_column(values, key, num_envs, torch.float32).nan_to_num(0, 0, 0)
            signals |= {"success": (numbers > 0).float()} if key in SUCCESS_KEYS else {key: numbers}
    return signals


def read_action_space(space: Any) -> Space:
    """Isaac Gym has the spaces of the old `gym`, and mjlab has its own."""
    if isinstance(space, spaces.Space):
        return space
    if not all(hasattr(space, name) for name in ("low", "high", "shape")):
        raise UserError(f"actions of the space {space} are not supported.")
    low, high = (np.full(space.shape, end, np.float32) for end in (space.low, space.high))
    return spaces.Box(low, high)


def kind_of(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"one of shape {tuple(value.shape)}"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    return "None" if value is None else f"an object of type {type(value).__name__}"


def _choose(present: list[str], usual: Groups, chosen: Groups) -> Groups:
    """The groups of each view that has any."""
    listed = ", ".join(map(str, present)) or "none"
    for view, names in chosen.items():
        for name in names:
            if name not in present:
                raise UserError(
                    f"{GROUP_FLAGS[view]}: it has no group {name!r}."
                    f"{did_you_mean(name, map(str, present))} Its groups are: {listed}."
                )
    keys = {
        view: chosen.get(view, [name for name in names if name in present][:1])
        for view, names in usual.items()
    }
    if not keys["obs"]:
        raise UserError(
            f"its observations need the key {' or '.join(usual['obs'])}, but have {listed}. "
            "--obs-groups chooses others."
        )
    # Critics see the actor's input anyway.
    keys["state"] = [name for name in keys["state"] if name not in keys["obs"]]
    return {view: names for view, names in keys.items() if names}


def _is_column(values: Any, num_envs: int) -> bool:
    return isinstance(values, Tensor) and values.shape in ((num_envs,), (num_envs, 1))


def _as_groups(observations: Any) -> Mapping[str, Any]:
    if not isinstance(observations, Mapping):
        raise UserError(
            f"its observations must be a dictionary of tensors, not {kind_of(observations)}."
        )
    return observations


def _space_of(group: Any, key: str) -> Space:
    if isinstance(group, Mapping):
        return spaces.Dict([(name, _space_of(part, name)) for name, part in group.items()])
    if not isinstance(group, Tensor):
        raise UserError(f"its observation {key!r} must be a tensor, not {kind_of(group)}.")
    if group.dtype == torch.uint8:
        return spaces.Box(0, 255, group.shape[1:], np.uint8)
    return spaces.Box(-np.inf, np.inf, group.shape[1:])
