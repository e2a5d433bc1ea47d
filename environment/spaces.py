"""Gymnasium spaces as the flat arrays that learners use, and as plain data for checkpoints."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array
from environment.common.errors import UserError

Space = spaces.Space[Any]


def describe(space: Space) -> dict[str, Any]:
    """What flattening needs to know of an observation space, as plain data."""
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        shape = [int(n) for n in space.shape]
        top = float(np.max(getattr(space, "high", 1), initial=0))
        if space.dtype == np.uint8 and len(shape) == 2 and top == 255:
            shape = [1, *shape]  # A grey picture.
        is_picture = space.dtype == np.uint8 and len(shape) == 3
        return {"kind": "box", "shape": shape, "scale": max(top, 1.0) if is_picture else 1.0}
    if isinstance(space, spaces.Discrete):
        return {"kind": "choices", "sizes": [int(space.n)], "starts": [int(space.start)]}
    if isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        return {"kind": "choices", "sizes": sizes, "starts": starts}
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return {"kind": "parts", "parts": [[key, describe(part)] for key, part in parts]}
    raise UserError(f"Observations of the space {space} are not supported.")


def flat_size(form: dict[str, Any]) -> int:
    if form["kind"] == "parts":
        return sum(flat_size(part) for _, part in form["parts"])
    return int(math.prod(form["shape"]) if form["kind"] == "box" else sum(form["sizes"]))


def flatten(form: dict[str, Any], values: Any, count: int) -> Array:
    """`count` stacked observations, or a single one, as rows of float32."""
    if form["kind"] == "parts":
        return np.hstack([flatten(part, values[key], count) for key, part in form["parts"]])
    if form["kind"] == "choices":
        given = np.reshape(values, (count, len(form["sizes"])))
        choices = given - form["starts"]
        # A choice out of range would otherwise land in its neighbour's block.
        is_inside = (choices >= 0) & (choices < form["sizes"])
        if not is_inside.all():
            raise UserError(f"An observation holds {given[~is_inside][0]}, outside its space.")
        return one_hot(choices.astype(np.int64, copy=False), tuple(form["sizes"]))
    flat = np.array(values, dtype=np.float32).reshape(count, flat_size(form))
    return flat if form["scale"] == 1 else flat / np.float32(form["scale"])


def one_hot(choices: Array, sizes: tuple[int, ...]) -> Array:
    """Rows of choices as one block of one-hot columns for each choice."""
    encoded = np.zeros((len(choices), sum(sizes)), np.float32)
    encoded[np.arange(len(choices))[:, None], choices + np.cumsum((0, *sizes[:-1]))] = 1
    return encoded


@dataclass(frozen=True)
class ActionSpec:
    """An action space. A learner gives one index for each choice, or a vector within ±1."""

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    continuous: bool = False

    @classmethod
    def of(cls, space: Space) -> "ActionSpec":
        low: Any
        high: Any
        if isinstance(space, spaces.Discrete):
            low, high = space.start, space.start + space.n - 1
        elif isinstance(space, spaces.MultiDiscrete):
            low, high = space.start, space.start + space.nvec - 1
        elif isinstance(space, spaces.MultiBinary):
            low, high = np.zeros(space.shape, int), np.ones(space.shape, int)
        elif isinstance(space, spaces.Box):
            low, high = space.low, space.high
        else:
            raise UserError(f"Actions of the space {space} are not supported.")
        return cls(
            shape=tuple(int(n) for n in space.shape or ()),
            dtype=str(space.dtype),
            low=tuple(np.ravel(low).tolist()),
            high=tuple(np.ravel(high).tolist()),
            continuous=np.issubdtype(space.dtype, np.floating),
        )

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """The number of options of each discrete choice; empty when continuous."""
        bounds = () if self.continuous else zip(self.low, self.high, strict=True)
        return tuple(int(high - low) + 1 for low, high in bounds)

    @property
    def parts(self) -> int:
        return len(self.low)

    @property
    def width(self) -> int:
        """The size of an encoded action, and of an action mask."""
        return self.parts if self.continuous else sum(self.choices)

    @cached_property
    def scaling(self) -> tuple[Array, Array, Array, Array]:
        """Each part's centre, spread, low and high. A choice has its first option as centre."""
        low, high = np.array(self.low), np.array(self.high)
        if not self.continuous:
            return low, np.ones_like(low), low, high
        bounded = np.isfinite(low) & np.isfinite(high) & (high > low)
        bottom, top = np.where(bounded, low, -1), np.where(bounded, high, 1)
        return (top + bottom) / 2, (top - bottom) / 2, low, high

    def to_native(self, actions: Array) -> Array:
        """Rows of a learner's actions as legal members of the space."""
        centre, spread, low, high = self.scaling
        native = np.clip(centre + spread * actions, low, high) if self.continuous else actions + low
        return native.astype(self.dtype, copy=False).reshape(len(actions), *self.shape)

    def encode(self, native: Array) -> Array:
        """Rows of the space's actions as one-hot blocks, or as vectors within ±1."""
        centre, spread, _, _ = self.scaling
        offset = np.reshape(native, (-1, self.parts)) - centre
        if self.continuous:
            return np.asarray(offset / spread, np.float32)
        return one_hot(offset.astype(np.int64), self.choices)
