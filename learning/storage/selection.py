"""Some of the rows, such as those whose episode has ended, in the two forms that devices like."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array, Rows


class Selection:
    """Rows by their indices. Work is done for those alone, which suits a CPU."""

    def __init__(self, rows: Rows, num_rows: int, device: torch.device) -> None:
        self.rows, self._is_all, self._device = rows, len(rows) == num_rows, device

    def __bool__(self) -> bool:
        """Whether there is work to do."""
        return len(self.rows) > 0

    def take(self, values: Tensor) -> Tensor:
        """What to compute on, from [all rows, ...] values."""
        return values if self._is_all else values.index_select(0, self._index)

    def put(self, target: Tensor, new: Tensor) -> None:
        """Write results for what `take` gave into these rows of the [all rows, size] target."""
        if self._is_all:
            target.copy_(new)
        else:
            target.index_copy_(0, self._index, new)

    def fill(self, target: Tensor, value: float) -> None:
        target.index_fill_(0, self._index, value)

    def owners(self) -> Rows:
        """For each row of what `take` gives, its index, or -1 if it is not selected."""
        return self.rows

    @cached_property
    def _index(self) -> Tensor:
        return torch.as_tensor(self.rows, device=self._device)


class Masked(Selection):
    """Rows by a mask. Work is done for all rows and kept for some, so a GPU gets the same calls
    with the same shapes at every step, and no indices."""

    def __init__(self, mask: Tensor, flags: Array) -> None:
        """`flags` is the [all rows] mask on the host."""
        self.rows, self._mask, self._flags = flags.nonzero()[0], mask[:, None], flags

    def __bool__(self) -> bool:
        return True

    def take(self, values: Tensor) -> Tensor:
        return values

    def put(self, target: Tensor, new: Tensor) -> None:
        target.copy_(torch.where(self._mask, new, target))

    def fill(self, target: Tensor, value: float) -> None:
        target.masked_fill_(self._mask, value)

    def owners(self) -> Rows:
        return np.where(self._flags, np.arange(len(self._flags)), -1)
