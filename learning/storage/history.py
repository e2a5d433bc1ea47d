"""The history: which episodes a step sees, their tokens, and how those are packed for learning."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec, UserError
from environment.common.arrays import Array, Rows
from environment.common.settings import Count
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.packing import Packed
from learning.storage.pixels import NO_PICTURES, PixelCodec


class HistorySettings(CheckedSettings):
    """History"""

    history_size: Count = 1
    """Episodes in a period, which is played against one peer set."""
    use_history: bool = True
    """Turn off for the control experiment: the latent is then always zero."""
    last_episode_only: bool = False
    """The context is the last finished episode alone."""
    pop_oldest_episode: bool = False
    """Keep a sliding window of --history-size episodes, and never clear the history."""
    sample_size: Count | None = None
    """The context is this many of the finished episodes, drawn anew for each episode."""
    history_refresh_interval: Count = 1
    """Finished episodes enter the context this many at a time."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        options = (
            "last_episode_only",
            "pop_oldest_episode",
            "sample_size",
            "history_refresh_interval",
        )
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training", "use_history", *options)
        if self.history_size == 1:
            self.needs("a --history-size above 1", *options)
        if self.last_episode_only:
            self.needs("--no-last-episode-only", "sample_size")
        if self.history_refresh_interval >= self.history_size > 1:
            raise UserError("--history-refresh-interval must be below --history-size.")


@dataclass(frozen=True)
class HistoryIndex:
    """Moments in histories. Each row numbers its episodes from the start of the run."""

    row: Array
    episode: Array
    first: Array
    """The episode with which the history began."""
    tokens_seen: Array
    """How many of the episode's own tokens there are so far."""

    def __getitem__(self, index: Array) -> "HistoryIndex":
        return HistoryIndex(
            self.row[index], self.episode[index], self.first[index], self.tokens_seen[index]
        )


@dataclass(frozen=True)
class ContextRule:
    """One definition of the context, for acting and for learning."""

    window: int | None = None
    """The most episodes in the context, the current one included."""
    last_only: bool = False
    sample_size: int | None = None
    refresh: int = 1
    seed: int = 0

    @classmethod
    def of(cls, settings: HistorySettings, seed: int) -> "ContextRule":
        return cls(
            window=settings.history_size if settings.pop_oldest_episode else None,
            last_only=settings.last_episode_only,
            sample_size=settings.sample_size,
            refresh=settings.history_refresh_interval,
            seed=seed,
        )

    @property
    def only_grows(self) -> bool:
        """Whether each finished episode simply joins the context."""
        return not (self.window or self.last_only or self.sample_size or self.refresh > 1)

    def span(self, at: HistoryIndex) -> tuple[Array, Array]:
        """The finished episodes that may be seen are `low` up to, but without, `high`."""
        low, high = at.first, at.episode - (at.episode - at.first) % self.refresh
        if self.window:
            low = np.maximum(low, at.episode - self.window + 1)
        if self.last_only:
            low = np.maximum(low, high - 1)
        return low, np.maximum(low, high)

    def members(self, at: HistoryIndex) -> tuple[Array, Packed]:
        """The episodes in the context of each place, oldest first."""
        low, high = self.span(at)
        spans = Packed(high - low)
        episodes = spans.count_from(low)
        if not self.sample_size:
            return episodes, spans
        owner = at[spans.sequence]
        noise = _scramble(_scramble(_scramble(owner.row + self.seed) + owner.episode) + episodes)
        drawn = np.lexsort((noise, spans.sequence))[spans.position < self.sample_size]
        return episodes[np.sort(drawn)], Packed(np.minimum(spans.lengths, self.sample_size))


def _scramble(values: Array) -> Array:
    """A hash in place of a random draw, so that learning finds the sample that acting used."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(2)).astype(np.int64)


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
