"""What an online test found."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from environment.common.arrays import Array
from evaluation.settings import OnlineSettings

PRIVILEGED = "privileged history"
EMPTIED = "history emptied"
HEADLINES = ("success", "expected_return", "return")
"""A game's main measure is the first of these that it has."""

Verdict = Literal["helps", "hurts", "unclear"]


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval. All are NaN where nothing could be measured."""

    mean: float
    low: float
    high: float

    def to_dict(self) -> dict[str, float] | None:
        return None if math.isnan(self.mean) else dataclasses.asdict(self)


@dataclass(frozen=True)
class Score:
    """One measure of one player."""

    overall: Estimate
    per_episode: list[Estimate]
    per_peer: list[Estimate]
    table: Array
    """[peers, episodes]: the means."""


Scores = Mapping[str, Score]
"""By measure: `return` and `cumulative_return`, and where they apply `success`,
`expected_return`, `exploitability`, `visits`, `accuracy` and `resets`."""


def headline_of(scores: Scores) -> str:
    return next(name for name in HEADLINES if name in scores)


@dataclass(frozen=True)
class Latents:
    """z at the last decision of each episode, in the first periods against each peer set."""

    z: Array
    """[periods, episodes, latent size] float32."""
    peer: Array
    """[periods, episodes]: who was played, as an index into the whole pool."""


@dataclass(frozen=True)
class HistoryEmptied:
    """The agent in the same periods, with all that it remembers cleared at each episode."""

    scores: Scores
    difference: Estimate
    """In the headline measure: the agent's own score less this one, paired by period."""
    verdict: Verdict | None
    """What history does for the agent. None where the difference has no interval."""


@dataclass(frozen=True)
class Result:
    """What an online test measured, for the agent and for the reference players."""

    env_name: str
    step: int
    """The environment steps that the agent had trained for."""
    is_privileged: bool
    settings: OnlineSettings
    pool: str
    peers: dict[int, str]
    """The names of the peer sets that were played, by index in the pool, in `per_peer` order."""
    episodes: int
    repeats: int
    scores: Scores
    references: Mapping[str, Scores] = field(default_factory=dict)
    """The same measures for each reference player, by name."""
    latents: Latents | None = None
    notes: tuple[str, ...] = ()
    """What a reader of the scores should know."""
    history_emptied: HistoryEmptied | None = None
    """None without references, or with nothing to forget. It is kept out of `references`, which
    are the same for every agent that meets these peers."""

    @property
    def headline(self) -> str:
        """The measure that says best how well the agent does in this game."""
        return headline_of(self.scores)

    def players(self) -> list[tuple[str, Scores]]:
        """Everyone who was scored, under the name that a table gives them. The agent is first."""
        mark = f" ({PRIVILEGED})" if self.is_privileged else ""
        emptied = [(EMPTIED + mark, self.history_emptied.scores)] if self.history_emptied else []
        return [(f"agent{mark}", self.scores), *emptied, *self.references.items()]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, without the latents."""
        return {
            "env_name": self.env_name,
            "step": self.step,
            "privileged_history": self.is_privileged,
            "pool": self.pool,
            "episodes": self.episodes,
            "repeats": self.repeats,
            "headline": self.headline,
            **self._plain(self.scores, with_tables=True),
            "references": {name: self._plain(each) for name, each in self.references.items()},
            "history_emptied": self._plain_emptied(),
            "settings": self.settings.model_dump(mode="json"),
            "notes": list(self.notes),
        }

    def _plain_emptied(self) -> dict[str, Any] | None:
        if not (emptied := self.history_emptied):
            return None
        comparison = {"difference": emptied.difference.to_dict(), "verdict": emptied.verdict}
        return self._plain(emptied.scores) | comparison

    def _plain(self, scores: Scores, with_tables: bool = False) -> dict[str, Any]:
        def estimates(pick: Callable[..., Estimate], *at: int) -> dict[str, Any]:
            found = {name: pick(score, *at).to_dict() for name, score in scores.items()}
            return {"return": None, "success": None} | found

        per_episode = [
            {"episode": at + 1, **estimates(lambda score, at: score.per_episode[at], at)}
            for at in range(self.episodes)
        ]
        per_peer = [
            {"peer": peer, "name": name, **estimates(lambda score, at: score.per_peer[at], at)}
            for at, (peer, name) in enumerate(self.peers.items())
        ]
        for at, entry in enumerate(per_peer if with_tables else ()):
            entry["by_episode"] = {
                name: [None if math.isnan(mean) else mean for mean in score.table[at].tolist()]
                for name, score in scores.items()
            }
        overall = estimates(lambda score: score.overall)
        return {**overall, "per_episode": per_episode, "per_peer": per_peer}
