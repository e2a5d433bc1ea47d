"""Dividing a rollout into minibatches of what the policy needs kept together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from environment.common.arrays import Array
from learning.storage.batch import Batch
from learning.storage.packing import Packed, changes, rank_in_group
from learning.storage.rollout import RolloutStorage


@dataclass(frozen=True)
class Batching:
    """A policy's demand: whole periods, recurrent chunks, both, or (neither) single steps."""

    periods: bool = False
    chunk_length: int | None = None


class Minibatches:
    """The valid steps of a rollout, as units that are never split."""

    def __init__(self, rollout: RolloutStorage, batching: Batching) -> None:
        self._fields, self._history = rollout.flat(), rollout.history
        self._device, self._pixels = rollout["valid"].device, rollout.pixels
        rows, times = np.nonzero(rollout["valid"].cpu().numpy().T)
        self._steps = times * rollout.shape[1] + rows

        def after(name: str) -> Array:
            """True at a row's first step, and at the first one after each flag."""
            flags = rollout[name].cpu().numpy()
            return np.asarray(changes(rows) | changes((flags.cumsum(0) - flags)[times, rows]))

        starts_period = after("period_end")
        self._starts_chunk: Array | None = None
        starts_unit = np.ones(len(rows), bool)
        if batching.chunk_length:
            runs = Packed.from_starts(starts_period | after("ends"))
            starts_unit = self._starts_chunk = runs.position % batching.chunk_length == 0
        self._keeps_periods = batching.periods
        self._units = Packed.from_starts(starts_period if batching.periods else starts_unit)

    def epoch(self, count: int, balanced: bool = False) -> Iterator[Batch]:
        """Every step once, in `count` minibatches; `balanced` deals each opponent's evenly."""
        first_steps = self._steps[self._units.starts]
        # One draw for every step, so that one row's units never change another's luck.
        noise = torch.rand(len(self._fields["valid"])).numpy()
        shuffled = np.argsort(noise[first_steps])
        rank = np.arange(len(shuffled))
        if balanced:
            rank = rank_in_group(self._fields["policy_id"].cpu().numpy()[first_steps[shuffled]])
        turn = rank % count
        for number in range(min(count, len(shuffled))):
            units = shuffled[turn == number] if balanced else shuffled[number::count]
            if len(units):
                yield self._batch(units)

    def _batch(self, units: Array) -> Batch:
        chosen = units
        if len(self._units) < len(self._steps):
            chosen = Packed(self._units.lengths[units]).count_from(self._units.starts[units])
        starts_chunk = self._starts_chunk
        chunks = None if starts_chunk is None else Packed.from_starts(starts_chunk[chosen])
        steps = self._steps[chosen]
        if chunks is None and len(self._units) == len(self._steps):
            steps.sort()  # Neighbours are quicker to gather, and share their zeros.
        index = torch.as_tensor(steps, device=self._device)
        batch = Batch(self._fields, index, self._history, chunks, self._pixels)
        if self._keeps_periods:
            batch.periods = Packed(self._units.lengths[units])
        return batch
