"""Which finished episodes the encoder sees during an episode."""

from dataclasses import dataclass

import numpy as np

from environment import EnvSpec, UserError
from environment.common.arrays import Array
from environment.common.settings import Count
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.packing import Packed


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
