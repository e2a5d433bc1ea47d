"""Sequences of different lengths, laid end to end."""

from functools import cached_property

import numpy as np

from environment.common.arrays import Array


class Packed:
    """The shape of such a layout. The elements themselves are kept beside it."""

    def __init__(self, lengths: Array) -> None:
        self.lengths = lengths
        self.starts = np.cumsum(lengths) - lengths

    @classmethod
    def from_starts(cls, is_start: Array) -> "Packed":
        return cls(np.diff(np.flatnonzero(is_start), append=len(is_start)))

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @cached_property
    def sequence(self) -> Array:
        """For each element, its sequence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def position(self) -> Array:
        """For each element, its place in its sequence."""
        return np.asarray(np.arange(len(self.sequence)) - self.starts[self.sequence])

    def count_from(self, firsts: Array) -> Array:
        """For each sequence its `first`, `first + 1`, and so on."""
        return np.asarray(firsts[self.sequence] + self.position)


def rank_in_group(groups: Array) -> Array:
    """For each entry, how many earlier entries have the same group."""
    rank = np.empty(len(groups), np.int64)
    rank[np.argsort(groups, kind="stable")] = Packed(np.bincount(groups)).position
    return rank


def changes(values: Array) -> Array:
    """True at the first entry and wherever the value differs from the one before."""
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed
