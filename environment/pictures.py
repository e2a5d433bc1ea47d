"""The pictures and grids within an observation: where they lie, their axes, and shrinking them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from environment.common.arrays import Array
from environment.spaces import flat_size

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
        """Unless that was given, height and width are the neighbouring axes that are most alike."""
        if self.channel_axis:
            return self.channel_axis == "last"
        first, middle, last = self.shape[-3:]
        return max(first, middle) / min(first, middle) <= max(last, middle) / min(last, middle)

    @property
    def planes(self) -> tuple[int, int, int]:
        """Channels, height and width. The frames of a stack count as further channels."""
        height, width = self.shape[-3:-1] if self.has_channels_last else self.shape[-2:]
        return math.prod(self.shape) // (height * width), height, width

    def as_planes(self, values: Tensor) -> Tensor:
        """[samples, its size] as [samples, channels, height, width]."""
        frames = values.reshape(len(values), *self.shape)
        frames = frames.movedim(-1, -3) if self.has_channels_last else frames
        return frames.reshape(len(values), *self.planes)

    def shape_within(self, side: int) -> tuple[int, ...]:
        """Its shape once a height or width above `side` has been shrunk to that."""
        sides = tuple(min(each, side) for each in self.planes[1:])
        if self.has_channels_last:
            return *self.shape[:-3], *sides, self.shape[-1]
        return *self.shape[:-2], *sides

    def shrink(self, values: Array, side: int) -> Array:
        """[samples, its size] as [samples, *shape_within(side)], by averaging over neighbours."""
        shape = self.shape_within(side)
        planes = self.as_planes(torch.from_numpy(np.array(values)))
        sides = [min(each, side) for each in self.planes[1:]]
        small = functional.interpolate(planes, sides, mode="bilinear", antialias=True)
        if self.has_channels_last:
            small = small.reshape(len(values), -1, shape[-1], *sides).movedim(-3, -1)
        return small.reshape(len(values), *shape).numpy()


def find_pictures(form: dict[str, Any], start: int = 0) -> Iterator[Picture]:
    """Those of a form from `spaces.describe`, in the order of the flat row."""
    if form["kind"] == "parts":
        for _, part in form["parts"]:
            yield from find_pictures(part, start)
            start += flat_size(part)
    elif len(form.get("shape", ())) in (3, 4) and flat_size(form):
        yield Picture(tuple(form["shape"]), start, form["scale"], form.get("top", form["scale"]))
