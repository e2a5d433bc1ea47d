"""A population's cross-play matrix, and how many conventions it shows."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from environment import PeerSet, PeerSpec
from environment.common.arrays import Array
from evaluation import OnlineSettings, online_test
from evaluation.export import write_table
from evaluation.text import aligned
from experiments.records import write_record
from learning import Trained
from learning.acting.network_peer import NetworkPeer

OUTPUTS = ("cross_play.csv", "diversity.json")
MOST_SHOWN = 12


@dataclass(frozen=True)
class CrossPlay:
    """Mean returns, in the game's own reward."""

    names: list[str]
    returns: Array
    """[members, members]: the row's member has the ego's seat, and the column's the others."""
    random: Array
    """[members]: with random play in the ego's seat."""
    beats_random: Array
    """[members]: whether its 95% interval with itself clears that of random play with it."""

    @property
    def conventions(self) -> float:
        """Σ_i 1 / Σ_j s(i, j), over the members that beat random play.

        Row i's proximity with column j is 0 at random play's return with j and 1 at j's own, and
        s is its mean both ways round. Members that form groups alike within, and no better than
        random between, count once for each group.
        """
        kept = self.beats_random
        gain = self.returns[np.ix_(kept, kept)] - self.random[kept]
        proximity = (gain / gain.diagonal()).clip(0, 1)
        return float((2 / (proximity + proximity.T).sum(1)).sum())

    def summary(self) -> dict[str, float]:
        is_own = np.eye(len(self.names), dtype=bool)
        return {
            "members": len(self.names),
            "members_above_random": int(self.beats_random.sum()),
            "self_play_return": float(self.returns[is_own].mean()),
            "cross_play_return": float(self.returns[~is_own].mean()),
            "random_return": float(self.random.mean()),
            "conventions": self.conventions,
        }


def play_each_other(members: Mapping[str, Trained]) -> CrossPlay:
    """Every pair plays the runs' `--eval-repeats` periods. The agents have all their seats."""
    task = copy.copy(next(iter(members.values())).seated().task())
    peers = [
        PeerSet(
            (PeerSpec(NetworkPeer, {"path": name, "trained": agent}, name),) * (len(task.seats) - 1)
        )
        for name, agent in members.items()
    ]
    task.pools = dataclasses.replace(task.pools, eval=peers)
    results = [
        online_test(agent.seated(), OnlineSettings(references=not row, latent_periods=0), task)
        for row, agent in enumerate(members.values())
    ]
    rows = [result.scores["return"].per_peer for result in results]
    random = results[0].references["random"]["return"].per_peer
    return CrossPlay(
        list(members),
        np.array([[each.mean for each in row] for row in rows]),
        np.array([each.mean for each in random]),
        np.array([rows[n][n].low > each.high for n, each in enumerate(random)]),
    )


def write_diversity(cross_play: CrossPlay, folder: Path) -> str:
    """Write the `OUTPUTS`. Gives the same for the terminal."""
    names, summary = cross_play.names, cross_play.summary()
    rows = [*zip(names, cross_play.returns.tolist(), strict=True)]
    rows.append(("random", cross_play.random.tolist()))
    write_table([["ego", *names], *([name, *row] for name, row in rows)], folder / OUTPUTS[0])
    write_record(folder / OUTPUTS[1], summary, indent=2)
    verdict = (
        "Mean return: {self_play_return:.4g} in self-play, {cross_play_return:.4g} in cross-play, "
        "{random_return:.4g} for a random ego.\nConventions: {conventions:.1f}, among the "
        "{members_above_random} of {members} members that beat a random ego."
    ).format(**summary)
    if len(names) > MOST_SHOWN:
        return verdict
    numbers = [f"#{number}" for number in range(len(names))]
    lines = [
        [f"{number} {name}".strip(), *(f"{x:.4g}" for x in row)]
        for number, (name, row) in zip([*numbers, ""], rows, strict=True)
    ]
    return f"{aligned([['ego', *numbers], *lines])}\n\n{verdict}"
