"""Sorting a flat batch into the padded blocks that copies and recurrent layers work on."""

import numpy as np
import torch
from torch import Tensor

from learning.storage.batch import Batch
from learning.storage.packing import Packed, rank_in_group


class Arrangement:
    """Blocks are [copies, time × chunks, size]. Without chunks, each step is a chunk of one."""

    def __init__(self, batch: Batch, num_policies: int) -> None:
        self._num_policies = num_policies
        self._as_it_is = num_policies == 1 and batch.chunks is None
        if self._as_it_is:
            return
        policy_id = batch["policy_id"]
        chunks = batch.chunks or Packed(np.ones(len(batch), np.int64))
        copy = policy_id.cpu().numpy()[chunks.starts] * (num_policies > 1)
        rank = rank_in_group(copy)
        self._width, self._length = int(rank.max()) + 1, chunks.longest
        chunk = chunks.sequence
        slots = (copy[chunk] * self._length + chunks.position) * self._width + rank[chunk]
        self._slots, self._chunk_slots, self._chunk_starts = (
            torch.as_tensor(index, device=policy_id.device)
            for index in (slots, copy * self._width + rank, chunks.starts)
        )

    def pad(self, x: Tensor) -> Tensor:
        return x if self._as_it_is else self._place(x, self._slots, self._length * self._width)

    def unpad(self, blocks: Tensor) -> Tensor:
        return blocks if self._as_it_is else blocks.flatten(0, 1).index_select(0, self._slots)

    def pad_hidden_state(self, hidden_state: Tensor) -> Tensor:
        """The memory with which each chunk began."""
        if self._as_it_is:
            return hidden_state
        return self._place(hidden_state[self._chunk_starts], self._chunk_slots, self._width)

    def _place(self, x: Tensor, slots: Tensor, per_copy: int) -> Tensor:
        blocks = x.new_zeros(self._num_policies * per_copy, x.shape[-1]).index_copy(0, slots, x)
        return blocks.view(self._num_policies, per_copy, -1)
