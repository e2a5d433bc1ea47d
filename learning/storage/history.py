"""The tokens of recent periods, and their packing for the encoder's batched form."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array, Rows
from learning.storage.context import ContextRule, HistoryIndex
from learning.storage.packing import Packed
from learning.storage.pixels import NO_PICTURES, PixelCodec


@dataclass(frozen=True)
class PackedHistory:
    """What one pass needs to give z for many steps. Each token appears once."""

    tokens: Tensor
    episodes: Packed
    """How the tokens divide into episodes."""
    members: Array
    """Episodes, listed context after context. Steps share a list when they see its prefixes."""
    contexts: Packed
    episode: Array
    """For each step, its own episode,"""
    tokens_seen: Array
    """how many of that episode's tokens it sees,"""
    context: Array
    """its list of finished episodes,"""
    finished: Array
    """and how many of those it sees."""
    includes_current: bool


class PeriodicHistoryStorage:
    """A log of tokens, each filed under its row and episode. Appending copies nothing."""

    def __init__(
        self, num_rows: int, rule: ContextRule, empty: Tensor, pixels: PixelCodec = NO_PICTURES
    ) -> None:
        """`empty` is a [0, token size] tensor on the device that tokens are kept on."""
        self.num_rows, self.rule, self._pixels = num_rows, rule, pixels
        self._tokens, self._keys = [pixels.pack(empty)], [np.zeros(0, np.int64)]
        self._carried_over = 0
        self._index: tuple[Array, Array] | None = None

    def append(self, rows: Rows, episodes: Array, tokens: Tensor) -> None:
        """Add [len(rows), token size] tokens, each to that episode of its row; none for row -1."""
        self._tokens.append(self._pixels.pack(tokens))
        self._keys.append(np.where(rows < 0, -1, self._key(rows, episodes)))
        self._index = None

    def extend(self, other: "PeriodicHistoryStorage") -> None:
        """Append the tokens that `other` has gained since it last discarded any."""
        tokens, keys = other._log()
        fresh = keys[other._carried_over :]
        self.append(fresh % self.num_rows, fresh // self.num_rows, tokens[other._carried_over :])

    def snapshot(self) -> "PeriodicHistoryStorage":
        """The tokens so far, shared with this store but safe from what it appends or discards."""
        tokens, keys = self._log()
        kept = copy.copy(self)
        kept._tokens, kept._keys = [tokens], [keys]
        return kept

    def discard_before(self, oldest: HistoryIndex) -> None:
        """Drop what no context needs from `oldest` on, which has one place for each row."""
        tokens, keys = self._log()
        low, _ = self.rule.span(oldest)
        kept = np.flatnonzero(keys // self.num_rows >= low[keys % self.num_rows])
        self._tokens, self._keys = [tokens[torch.from_numpy(kept)]], [keys[kept]]
        self._carried_over, self._index = len(kept), None

    def episodes(self, rows: Array, episodes: Array) -> tuple[Tensor, Packed]:
        """The tokens of these episodes, end to end."""
        tokens, keys = self._log()
        if self._index is None:
            order = np.argsort(keys, kind="stable")
            self._index = order, keys[order]
        order, in_order = self._index
        wanted = self._key(rows, episodes)
        starts = np.searchsorted(in_order, wanted)
        packed = Packed(np.searchsorted(in_order, wanted, side="right") - starts)
        index = torch.as_tensor(order[packed.count_from(starts)], device=tokens.device)
        return self._pixels.unpack(tokens.index_select(0, index)), packed

    def pack(self, at: HistoryIndex) -> PackedHistory:
        """The tokens that z needs at these moments, laid out for the encoder's batched form."""
        own, example, own_of_step = np.unique(
            self._key(at.row, at.episode), return_index=True, return_inverse=True
        )
        members, contexts, context, finished = self._contexts(at[example])
        needed = np.union1d(own, members)
        tokens, episodes = self.episodes(needed % self.num_rows, needed // self.num_rows)
        return PackedHistory(
            tokens=tokens,
            episodes=episodes,
            members=np.searchsorted(needed, members),
            contexts=contexts,
            episode=np.searchsorted(needed, own)[own_of_step],
            tokens_seen=at.tokens_seen,
            context=context[own_of_step],
            finished=finished[own_of_step],
            includes_current=not self.rule.last_only,
        )

    def state_dict(self) -> dict[str, Any]:
        tokens, keys = self._log()
        return {"tokens": tokens, "keys": keys, "carried_over": self._carried_over}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        tokens = self._pixels.pack(state["tokens"].to(self._tokens[0].device))
        self._tokens, self._keys = [tokens], [state["keys"]]
        self._carried_over, self._index = state["carried_over"], None

    def _contexts(self, at: HistoryIndex) -> tuple[Array, Packed, Array, Array]:
        """Lists of episode keys, and for each place its list and how much of that it sees."""
        if self.rule.sample_size:
            episodes, lists = self.rule.members(at)
            keys = self._key(at.row[lists.sequence], episodes)
            return keys, lists, np.arange(len(lists)), lists.lengths
        low, high = self.rule.span(at)
        heads, context = np.unique(self._key(at.row, low), return_inverse=True)
        lengths = np.zeros(len(heads), np.int64)
        np.maximum.at(lengths, context, high - low)
        lists = Packed(lengths)
        return heads[lists.sequence] + lists.position * self.num_rows, lists, context, high - low

    def _key(self, rows: Array, episodes: Array) -> Array:
        return np.asarray(episodes * self.num_rows + rows)

    def _log(self) -> tuple[Tensor, Array]:
        if len(self._tokens) > 1:
            tokens, keys = torch.cat(self._tokens), np.concatenate(self._keys)
            if len(kept := np.flatnonzero(keys >= 0)) < len(keys):
                tokens, keys = tokens[torch.from_numpy(kept)], keys[kept]
            self._tokens, self._keys = [tokens], [keys]
        return self._tokens[0], self._keys[0]
