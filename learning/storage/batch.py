"""Some steps, as a policy and its losses read them."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array
from learning.storage.history import HistoryIndex, PackedHistory, PeriodicHistoryStorage
from learning.storage.packing import Packed
from learning.storage.pixels import NO_PICTURES, PixelCodec

NEXT = "next_"


class Batch:
    """`batch["obs"]` is a field of the chosen steps; it is gathered when first read."""

    def __init__(
        self,
        fields: Mapping[str, Tensor],
        index: Tensor | None = None,
        history: PeriodicHistoryStorage | None = None,
        chunks: Packed | None = None,
        pixels: PixelCodec = NO_PICTURES,
    ) -> None:
        self._fields, self._index, self._history, self._pixels = fields, index, history, pixels
        self._gathered: dict[str, Tensor] = {}
        self.chunks = chunks
        """How the steps divide into recurrent chunks; None when each stands alone."""
        self.periods: Packed | None = None
        """How the steps divide into periods, each in order of time; None unless they are whole."""
        self.groups = 1
        """Above 1, `mean` is taken for each of this many opponents apart."""

    def __getitem__(self, name: str) -> Tensor:
        if self._index is None:
            return self._pixels.unpack_field(name, self._fields[name])
        if name not in self._gathered:
            chosen = self._fields[name].index_select(0, self._index)
            self._gathered[name] = self._pixels.unpack_field(name, chosen)
        return self._gathered[name]

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def array(self, name: str) -> Array:
        """A field that holds no picture, for compiled code on a CPU."""
        if name in self._gathered:  # Whoever read it may have changed it.
            return self._gathered[name].numpy()
        field = self._fields[name].numpy()
        return np.ascontiguousarray(field) if self._index is None else field.take(self._steps, 0)

    @cached_property
    def _steps(self) -> Array:
        assert self._index is not None
        return self._index.numpy()

    def get(self, name: str) -> Tensor | None:
        return self[name] if name in self._fields else None

    def __len__(self) -> int:
        return len(self["policy_id"] if self._index is None else self._index)

    @cached_property
    def history(self) -> PackedHistory:
        assert self._history is not None, "these steps were stored without a history"
        return self._history.pack(HistoryIndex(*self["place"].cpu().numpy().T))

    def replacing(self, fields: Mapping[str, Tensor]) -> "Batch":
        """The same steps, with these fields of the whole rollout in place of its own."""
        return Batch({**self._fields, **fields}, self._index, self._history, pixels=self._pixels)

    def following(self) -> "Batch":
        """The same steps, with what each one led to in place of what it saw."""
        ahead = {
            name.removeprefix(NEXT): field
            for name, field in self._fields.items()
            if name.startswith(NEXT)
        }
        return self.replacing(ahead)

    def mean(self, values: Tensor, where: Tensor | None = None) -> Tensor:
        """[groups]: the mean of one value for each step, over the steps `where` is true."""
        if self.groups == 1 and where is None:
            return values.mean().reshape(1)
        weights = torch.ones_like(values) if where is None else where.to(values.dtype)
        if self.groups == 1:
            return ((values * weights).sum() / weights.sum().clamp_min(1)).reshape(1)
        zeros, group = values.new_zeros(self.groups), self["policy_id"]
        counts = zeros.index_add(0, group, weights).clamp_min(1)
        return zeros.index_add(0, group, values * weights) / counts

    def standardise(self, values: Tensor, where: Tensor | None = None) -> Tensor:
        """`values` with a mean of 0 and a std of 1 in each group."""
        group = self["policy_id"] if self.groups > 1 else 0
        centred = values - self.mean(values, where)[group]
        return centred / (self.mean(centred.square(), where).sqrt()[group] + 1e-8)
