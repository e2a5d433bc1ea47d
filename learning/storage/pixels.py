"""Storing pictures as the uint8 that they came as, in a quarter of the memory."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from environment.pictures import Picture

OBSERVATIONS = frozenset({"obs", "next_obs", "final_obs", "plain_obs"})
"""The fields of a rollout that start with an observation."""


class PixelCodec:
    """Rows of float32 to rows of bytes and back, exactly: one byte for each pixel, and four for
    any other number. With no pictures of uint8 it changes nothing."""

    def __init__(self, pictures: Iterable[Picture] = ()) -> None:
        self._pictures = [picture for picture in pictures if picture.top > 1]

    def pack(self, rows: Tensor) -> Tensor:
        if not self._pictures or rows.dtype == torch.uint8:
            return rows
        parts, done = [], 0
        for picture in self._pictures:
            pixels = (rows[..., picture.columns] * picture.scale).round_().to(torch.uint8)
            parts += [_reinterpreted(rows[..., done : picture.start], torch.uint8), pixels]
            done = picture.columns.stop
        return torch.cat([*parts, _reinterpreted(rows[..., done:], torch.uint8)], -1)

    def unpack(self, rows: Tensor) -> Tensor:
        if not self._pictures or rows.dtype != torch.uint8:
            return rows
        parts, done = [], 0
        for picture in self._pictures:
            sizes = 4 * (picture.start - done), picture.columns.stop - picture.start
            numbers, pixels, rows = rows.split([*sizes, rows.shape[-1] - sum(sizes)], -1)
            parts += [_reinterpreted(numbers, torch.float32), pixels / picture.scale]
            done = picture.columns.stop
        return torch.cat([*parts, _reinterpreted(rows, torch.float32)], -1)

    def pack_fields(self, fields: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if not self._pictures:
            return dict(fields)
        return {**fields, **{name: self.pack(fields[name]) for name in OBSERVATIONS & {*fields}}}

    def unpack_field(self, name: str, field: Tensor) -> Tensor:
        return self.unpack(field) if name in OBSERVATIONS else field


NO_PICTURES = PixelCodec()


def _reinterpreted(values: Tensor, dtype: torch.dtype) -> Tensor:
    """The same bytes as another type."""
    if not values.shape[-1]:
        return values.to(dtype)
    return values.clone(memory_format=torch.contiguous_format).view(dtype)
