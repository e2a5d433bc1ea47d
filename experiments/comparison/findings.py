"""Scored runs of several methods in several games, put on one scale."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from environment.common.arrays import Array
from evaluation.results import HEADLINES, Estimate
from evaluation.text import counted
from experiments.comparison.aggregates import aggregate
from experiments.comparison.standings import mean_of

Item = TypeVar("Item")
Peer = tuple[int, str]
"""A peer set's index in its pool, and its name."""

ALL_GAMES = ""


@dataclass(frozen=True)
class ScoredRun:
    """A finished run of a study."""

    game: str
    method: str
    seed: int
    folder: Path
    scores: Mapping[str, Any]
    """Its evaluation.json."""
    shown_as: str | None
    """Its name in aggregates and figures. None for a grid point that validation passed over."""

    @cached_property
    def peers(self) -> dict[Peer, Mapping[str, Any]]:
        return _by_peer(self.scores)


@dataclass(frozen=True)
class Scale:
    """What counts as 0 and as 1 with each peer of a game."""

    measure: str
    random: dict[Peer, float]
    best: dict[Peer, float]
    """The highest mean of any run or reference player."""

    @classmethod
    def of(cls, runs: Sequence[ScoredRun]) -> "Scale":
        """Over the peers that all the runs met, and with whom any did better than random."""
        # Where the exact value is known, the luck of the cards is left out.
        is_exact = all(run.scores.get("expected_return") for run in runs)
        measure, random, best = "expected_return" if is_exact else "return", {}, {}
        references = [
            (name, _by_peer(player))
            for run in runs
            for name, player in run.scores.get("references", {}).items()
        ]

        def means(players: Iterable[Mapping[Peer, Any]], peer: Peer) -> list[float]:
            found = (mean_of(player.get(peer, {}), measure) for player in players)
            return [mean for mean in found if mean is not None]

        for peer in runs[0].peers if runs else ():
            own = means((run.peers for run in runs), peer)
            chance = means((player for name, player in references if name == "random"), peer)
            if len(own) == len(runs) and chance:
                low, high = np.mean(chance), max(own + means((p for _, p in references), peer))
                if high > max(chance):
                    random[peer], best[peer] = float(low), high
        return cls(measure, random, best)

    def normalised(self, run: ScoredRun) -> Array:
        """[peers]: (return − random) / (best − random)."""
        own = np.array([mean_of(run.peers[peer], self.measure) for peer in self.best], float)
        random, best = (np.array([*each.values()]) for each in (self.random, self.best))
        return np.asarray((own - random) / (best - random))


class Findings:
    """What a study's tables and figures are made from."""

    def __init__(self, runs: Sequence[ScoredRun]) -> None:
        self.runs = runs
        self.games = grouped(runs, lambda run: run.game)
        self.scales = {game: Scale.of(held_out(own)) for game, own in self.games.items()}
        self.shown = {
            game: grouped((run for run in own if run.shown_as), lambda run: str(run.shown_as))
            for game, own in self.games.items()
        }
        """By game and method."""
        self.normalised = {
            game: {
                method: np.array([self.scales[game].normalised(run) for run in own])
                for method, own in methods.items()
                if len(held_out(own)) == len(own)
            }
            for game, methods in self.shown.items()
            if self.scales[game].best
        }
        """By game and method: [runs, peers]."""

    @cached_property
    def everywhere(self) -> dict[str, list[Array]]:
        """The normalised scores of the methods that have some in every game."""
        games = list(self.normalised.values())
        methods = (name for name in (games[0] if games else ()) if all(name in g for g in games))
        return {name: [game[name] for game in games] for name in methods}

    @cached_property
    def aggregates(self) -> dict[str, dict[str, dict[str, Estimate]]]:
        """By game, with `ALL_GAMES` first; then by method, with the highest IQM first."""
        scopes = {ALL_GAMES: self.everywhere}
        for game, methods in self.normalised.items() if len(self.games) > 1 else ():
            scopes[game] = {name: [scores] for name, scores in methods.items()}
        found = {
            scope: [(name, aggregate(games)) for name, games in methods.items()]
            for scope, methods in scopes.items()
        }
        return {
            scope: dict(sorted(methods, key=lambda each: -each[1]["iqm"].mean))
            for scope, methods in found.items()
        }

    def headline(self, game: str) -> str:
        """The measure that says best how well the game is played."""
        runs = self.games[game]
        return next(name for name in HEADLINES if all(run.scores.get(name) for run in runs))

    def notes(self) -> list[str]:
        """What the normalised scores leave out."""
        notes = []
        for game, runs in self.games.items():
            met = {peer for run in held_out(runs) for peer in run.peers}
            if lost := len(met) - len(self.scales[game].best):
                notes.append(
                    f"{game}: normalised returns leave out {counted(lost, 'peer set')} of "
                    f"{len(met)}, which some method did not meet, or with which nobody beat "
                    "random play."
                )
        methods = dict.fromkeys(name for each in self.shown.values() for name in each)
        if self.normalised and (
            absent := [name for name in methods if name not in self.everywhere]
        ):
            notes.append(
                "The aggregates leave out the methods that lack held-out scores in some game: "
                f"{', '.join(absent)}."
            )
        return notes


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    """In the order in which the keys first come."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def held_out(runs: Iterable[ScoredRun]) -> list[ScoredRun]:
    """Without the best responses, which are scored with their training peers."""
    return [run for run in runs if run.scores["pool"] == "eval"]


def by_episode(runs: Sequence[ScoredRun], measure: str) -> Array:
    """[runs, episodes], with NaN for no value. The runs must be of one method."""
    rows = [[mean_of(at, measure) for at in run.scores.get("per_episode", ())] for run in runs]
    return np.array(rows, float)


def _by_peer(player: Mapping[str, Any]) -> dict[Peer, Mapping[str, Any]]:
    return {(each["peer"], each["name"]): each for each in player.get("per_peer", ())}
