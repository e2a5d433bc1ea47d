"""The pictures and grids within an observation: where they lie, their axes, and shrinking them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn import functional

from environment.common.arrays import Array
from environment.spaces import Space, describe, flat_size

ChannelAxis = Literal["first", "last"]


@dataclass(frozen=True)
class Picture:
    """A box of three axes, or a stack of such frames, that begins at `start` in a flat row."""

    shape: tuple[int, ...]
    start: int = 0
    scale: float = 1.0
    """What flattening has divided it by."""
    top: float = 1.0
    """Above 1 for a picture of uint8: its highest value."""
    channel_axis: ChannelAxis | None = None

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    @property
    def has_channels_last(self) -> bool:
        """Unless that was given: grey or colour, or if the first two axes are clearly more alike
        than the last two, as a height and a width are."""
        if self.channel_axis:
            return self.channel_axis == "last"
        first, middle, last = self.shape[-3:]
        ratios = [max(end, middle) / min(end, middle) for end in (first, last)]
        is_picture = last in (1, 3) and first >= last
        return is_picture or first == middle != last or 1.5 * ratios[0] <= ratios[1]

    @property
    def planes(self) -> tuple[int, int, int]:
        """Channels, height and width. The frames of a stack count as further channels."""
        height, width = self.shape[-3:-1] if self.has_channels_last else self.shape[-2:]
        return math.prod(self.shape) // (height * width), height, width

    def as_planes(self, values: Tensor) -> Tensor:
        """[samples, its size] as [samples, channels, height, width]."""
        frames = values.reshape(values.shape[0], *self.shape)
        frames = frames.movedim(-1, -3) if self.has_channels_last else frames
        return frames.reshape(values.shape[0], *self.planes)

    def shape_within(self, side: int) -> tuple[int, ...]:
        """Its shape once a height or width above `side` has been shrunk to that."""
        sides = tuple(min(each, side) for each in self.planes[1:])
        if self.has_channels_last:
            return *self.shape[:-3], *sides, self.shape[-1]
        return *self.shape[:-2], *sides

    def shrink(self, values: Array, side: int) -> Array:
        """One such picture in `shape_within(side)`, averaged over neighbouring pixels."""
        if (shape := self.shape_within(side)) == self.shape:
            return values
        dtype = np.uint8 if values.dtype == np.uint8 else np.float32
        planes = self.as_planes(torch.from_numpy(np.array(values, dtype, order="C"))[None])
        sides = [min(each, side) for each in self.planes[1:]]
        small = functional.interpolate(planes, sides, mode="bilinear", antialias=True)
        if self.has_channels_last:
            small = small.reshape(-1, shape[-1], *sides).movedim(1, -1)
        return small.reshape(shape).numpy()


def find_pictures(form: dict[str, Any], start: int = 0) -> Iterator[Picture]:
    """Those of a form from `spaces.describe`, in the order of the flat row."""
    if form["kind"] == "parts":
        for _, part in form["parts"]:
            yield from find_pictures(part, start)
            start += flat_size(part)
    elif len(form.get("shape", ())) in (3, 4) and flat_size(form):
        yield Picture(tuple(form["shape"]), start, form["scale"], form.get("top", form["scale"]))


def shrunk_space(space: Space, side: int | None) -> Space:
    """With no picture higher or wider than `side`."""
    if side and isinstance(space, spaces.Dict):
        return spaces.Dict([(key, shrunk_space(part, side)) for key, part in space.items()])
    if side and isinstance(space, spaces.Tuple):
        return spaces.Tuple([shrunk_space(part, side) for part in space])
    picture = next(find_pictures(describe(space)), None)
    if not (side and picture) or picture.shape_within(side) == picture.shape:
        return space
    low, high = (np.min(getattr(space, "low", 0)), np.max(getattr(space, "high", 1)))
    dtype = np.uint8 if space.dtype == np.uint8 else np.float32
    return spaces.Box(low, high, picture.shape_within(side), dtype)


def shrunk(form: dict[str, Any], observation: Any, side: int | None) -> Any:
    """An environment's observation, for `flatten` with the form of its `shrunk_space`."""
    if side and form["kind"] == "parts":
        return {key: shrunk(part, observation[key], side) for key, part in form["parts"]}
    if not (side and any(find_pictures(form))) or np.size(observation) == flat_size(form):
        return observation
    values = np.array(observation, copy=None, ndmin=3)
    return Picture(values.shape).shrink(values, side)
