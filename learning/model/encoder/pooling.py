"""One level of the encoder, in its batched form and its incremental form.

The encoder has two: over an episode's steps, and over episodes.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from environment.common.arrays import Array, Rows
from learning.model.encoder.aggregation import Aggregation
from learning.model.encoder.transformer import Cache, Transformer
from learning.storage.packing import Packed
from learning.storage.selection import Selection


class Pooling(nn.Module):
    """Aggregates sequences, after a causal transformer if it has one."""

    def __init__(
        self, inputs: int, aggregation: type[Aggregation], transformer: Transformer | None
    ) -> None:
        super().__init__()
        self.transformer = transformer
        self.width = transformer.width if transformer else inputs
        self.aggregation = aggregation(self.width)

    def forward(
        self, x: Tensor, packed: Packed, sequence: Array, count: Array, last: Tensor | None = None
    ) -> Tensor:
        """For each query, the summary of the first `count` elements of its `sequence`, followed
        by its own `last` element if those are given."""
        if self.transformer and last is None:
            x = self.transform(x, packed)
        elif self.transformer and last is not None:
            x, last = self.transform(torch.cat([x, last]), packed, sequence, count).split(
                [len(x), len(last)]
            )
        length = torch.from_numpy(count[:, None].astype(np.float32)).to(x)
        return self.finish(self.totals(x, packed, sequence, count), length, last)

    def totals(self, x: Tensor, packed: Packed, sequence: Array, count: Array) -> Tensor:
        rule = self.aggregation
        return rule.prefix_totals(rule.lift(x), packed, sequence, count)

    def finish(self, totals: Tensor, length: Tensor, last: Tensor | None) -> Tensor:
        rule = self.aggregation
        if last is not None:
            totals, length = rule.combine(totals, rule.lift(last)), length + 1
        return rule.finish(totals, length)

    def transform(
        self,
        x: Tensor,
        packed: Packed,
        sequence: Array | None = None,
        count: Array | None = None,
        remember: tuple[Cache, Rows] | None = None,
    ) -> Tensor:
        """The transformer over the packed elements, and the queries' own elements after them."""
        assert self.transformer
        places = packed.sequence, packed.position

        def recall(layer: int, keys: Tensor) -> Tensor:
            keys = keys[: len(places[0])]
            if remember:
                remember[0].write(layer, remember[1][places[0]], places[1], keys)
            padded = keys.new_zeros(len(packed), packed.longest, keys.shape[1])
            padded[places] = keys
            return padded

        if sequence is None or count is None:
            return self.transformer(x, *places, recall)
        joined = np.concatenate([places[0], sequence]), np.concatenate([places[1], count])
        return self.transformer(x, *joined, recall)


class RunningPooling:
    """The incremental form: one growing sequence for each row, which is never read again."""

    def __init__(self, level: Pooling, num_rows: int, device: torch.device) -> None:
        self._level, self._rule = level, level.aggregation
        self._all = Selection(np.arange(num_rows), num_rows, device)
        self._length = torch.zeros(num_rows, 1, device=device)
        shape = (num_rows, self._rule.lifted_width)
        self._totals = torch.full(shape, self._rule.neutral, device=device)
        self._cache = level.transformer and Cache(level.transformer, num_rows, device)

    def push(self, rows: Selection, x: Tensor) -> None:
        lifted = self._rule.lift(self._transform(rows, x, keep=True))
        rows.put(self._totals, self._rule.combine(rows.take(self._totals), lifted))
        rows.put(self._length, rows.take(self._length) + 1)

    def read(self, rows: Selection | None = None, last: Tensor | None = None) -> Tensor:
        """The rows' summaries, as if `last` had been pushed. They hold until the next change."""
        rows = self._all if rows is None else rows
        last = None if last is None else self._transform(rows, last, keep=False)
        return self._level.finish(rows.take(self._totals), rows.take(self._length), last)

    def clear(self, rows: Selection) -> None:
        rows.fill(self._totals, self._rule.neutral)
        rows.fill(self._length, 0)

    def load(self, rows: Selection, x: Tensor, packed: Packed) -> None:
        """Replace the rows' sequences."""
        if self._cache:
            x = self._level.transform(x, packed, remember=(self._cache, rows.rows))
        every = np.arange(len(packed))
        rows.put(self._totals, self._level.totals(x, packed, every, packed.lengths))
        rows.put(self._length, torch.from_numpy(packed.lengths[:, None]).to(self._length))

    def branch(self, rows: Array) -> "RunningPooling":
        """Copies of these rows, which may repeat."""
        twin, index = copy.copy(self), torch.as_tensor(rows, device=self._totals.device)
        twin._all = Selection(np.arange(len(rows)), len(rows), index.device)
        twin._length, twin._totals = self._length[index], self._totals.index_select(0, index)
        if self._cache:
            twin._cache = copy.copy(self._cache)
            twin._cache.entries = self._cache.entries.index_select(1, index)
        return twin

    def state_dict(self) -> dict[str, Any]:
        cache = self._cache.entries if self._cache else None
        return {"totals": self._totals.clone(), "count": self._count(), "cache": cache}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._totals.copy_(state["totals"])
        self._length.copy_(torch.as_tensor(state["count"])[:, None])
        if self._cache:
            self._cache.entries = state["cache"].to(self._totals.device)

    def _count(self) -> Array:
        return self._length[:, 0].long().cpu().numpy()

    def _transform(self, selected: Selection, x: Tensor, keep: bool) -> Tensor:
        cache, transformer, rows = self._cache, self._level.transformer, selected.rows
        if not cache or not transformer:
            return x
        count = self._count()[rows]

        def recall(layer: int, keys: Tensor) -> Tensor:
            if keep:
                cache.write(layer, rows, count, keys)
            return cache.entries[layer, rows, : count.max()]

        return transformer(x, np.arange(len(rows)), count, recall)
