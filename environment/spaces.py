"""Gymnasium spaces as the flat arrays that learners use, and as plain data for checkpoints."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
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
        form = {"kind": "box", "shape": shape, "scale": max(top, 1.0) if is_picture else 1.0}
        # Stored policies read stacked colour frames undivided, so there the CNN divides.
        return form | {"top": top} if space.dtype == np.uint8 and len(shape) == 4 else form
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
    """An action space. A learner gives an index for each choice, and ±1 for a number's bounds.

    The native form of a Tuple or Dict action is one flat row, which `members` unpacks.
    """

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    continuous: bool = False
    """Whether any part is a real number. A learner's action is then all floats."""
    fields: tuple[tuple[Any, "ActionSpec"], ...] = ()
    """The key and the spec of each subspace of a Tuple or Dict."""
    is_dict: bool = False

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
        elif isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
            return cls._of_subspaces(space)
        else:
            raise UserError(
                f"Actions of the space {space} are not supported. Use Gymnasium's Box, Discrete, "
                "MultiDiscrete or MultiBinary, or a Tuple or Dict of these."
            )
        return cls(
            shape=tuple(int(n) for n in space.shape or ()),
            dtype=str(space.dtype),
            low=tuple(np.ravel(low).tolist()),
            high=tuple(np.ravel(high).tolist()),
            continuous=np.issubdtype(space.dtype, np.floating),
        )

    @classmethod
    def _of_subspaces(cls, space: spaces.Tuple | spaces.Dict) -> "ActionSpec":
        subspaces = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        fields = tuple((key, cls.of(subspace)) for key, subspace in subspaces)
        low = tuple(bound for _, field in fields for bound in field.low)
        high = tuple(bound for _, field in fields for bound in field.high)
        continuous = any(field.continuous for _, field in fields)
        dtype = "float64" if continuous else "int64"
        return cls((len(low),), dtype, low, high, continuous, fields, isinstance(space, Mapping))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "ActionSpec":
        fields = tuple((key, cls.from_dict(field)) for key, field in saved.get("fields", ()))
        return replace(cls(**saved), fields=fields)

    @cached_property
    def options(self) -> tuple[int, ...]:
        """For each part the number of its options, or 0 for a real number."""
        if self.fields:
            return tuple(count for _, field in self.fields for count in field.options)
        bounds = zip(self.low, self.high, strict=True)
        return tuple(0 if self.continuous else int(high - low) + 1 for low, high in bounds)

    @cached_property
    def choices(self) -> tuple[int, ...]:
        """The number of options of each discrete choice; empty when any part is continuous."""
        return () if self.continuous else self.options

    @cached_property
    def has_choices(self) -> bool:
        """Whether a mask can apply."""
        return any(self.options)

    @property
    def is_mixed(self) -> bool:
        return self.continuous and self.has_choices

    @property
    def parts(self) -> int:
        return len(self.low)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        """The columns of each part in an encoded action, and in a mask."""
        return tuple(max(count, 1) for count in self.options)

    @cached_property
    def width(self) -> int:
        """The size of an encoded action, and of an action mask."""
        return sum(self.widths)

    @cached_property
    def is_real(self) -> Array:
        """[parts] bool."""
        return np.array(self.options) == 0

    @cached_property
    def scaling(self) -> tuple[Array, Array, Array, Array]:
        """Each part's centre, scale, low and high. A choice has its first option as centre."""
        low, high = np.array(self.low), np.array(self.high)
        if not self.continuous:
            return low, np.ones_like(low), low, high
        bounded = np.isfinite(low) & np.isfinite(high) & (high > low) & self.is_real
        bottom, top = np.where(bounded, low, -1), np.where(bounded, high, 1)
        return np.where(self.is_real, (top + bottom) / 2, low), (top - bottom) / 2, low, high

    def to_native(self, actions: Array) -> Array:
        """Rows of a learner's actions as legal members of the space."""
        centre, scale, low, high = self.scaling
        native = np.clip(centre + scale * actions, low, high) if self.continuous else actions + low
        return native.astype(self.dtype, copy=False).reshape(len(actions), *self.shape)

    def encode(self, native: Array) -> Array:
        """Rows of native actions, with choices as one-hot blocks and numbers within ±1."""
        centre, scale, _, _ = self.scaling
        offset = np.reshape(native, (-1, self.parts)) - centre
        if not self.has_choices:
            return np.asarray(offset / scale, np.float32)
        if not self.continuous:
            return one_hot(offset.astype(np.int64), self.choices)
        encoded = one_hot(np.where(self.is_real, 0, offset).astype(np.int64), self.widths)
        encoded[:, self.is_real.repeat(self.widths)] = (offset / scale)[:, self.is_real]
        return encoded

    def members(self, native: Array) -> list[Any]:
        """Rows of native actions as the values that an environment's `step` takes."""
        if not self.fields:
            return list(native) if self.shape or self.continuous else native.tolist()
        columns, start = [], 0
        for _, field in self.fields:
            block = native[:, start : start + field.parts].astype(field.dtype)
            columns.append(field.members(block.reshape(len(native), *field.shape)))
            start += field.parts
        keys, rows = [key for key, _ in self.fields], zip(*columns, strict=True)
        return [dict(zip(keys, row, strict=True)) if self.is_dict else row for row in rows]

    def native_of(self, member: Any) -> Array | None:
        """One value of the space as a native action; None if the space does not hold it."""
        try:
            values = list(self._checked_parts(member))
        except (ValueError, TypeError, LookupError):
            return None
        return np.array(values, self.dtype).reshape(self.shape)

    def _checked_parts(self, member: Any) -> Iterator[float]:
        if self.fields:
            if len(member) != len(self.fields):
                raise ValueError
            for key, field in self.fields:
                yield from field._checked_parts(member[key])
            return
        for value, low, high in zip(np.ravel(member).tolist(), self.low, self.high, strict=True):
            if not isinstance(value, int | float):
                raise TypeError
            # Rounded as the environment will get it, so that 0.1 is within a float32 bound of 0.1.
            number = np.dtype(self.dtype).type(value) if self.continuous else value
            if not (low <= number <= high and (self.continuous or value == int(value))):
                raise ValueError
            yield number
