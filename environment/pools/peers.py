"""Peers, the sets of them that fill a game's other seats, and pools of such sets."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, random_streams
from environment.common.errors import UserError
from environment.game import DrawnPoolSettings, Game

POOL_NAMES = ("train", "validation", "eval")


class Peer(ABC):
    """Plays one seat in many environments at once, as any of several variants of itself.

    `variants` holds the parameters of each, and `self.variant[row]` says which one a row has.
    """

    learns_from_play = False
    """Whether `observe` should be called."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        self.game, self.seat, self.variants = game, seat, variants
        self.variant = np.zeros(game.num_envs, np.int64)
        self.streams = random_streams(seed, game.num_envs)

    @abstractmethod
    def act(self, rows: Rows) -> Array:
        """One member of the seat's action space for each row."""

    def observe(self, rows: Rows, reward: Array, done: Array) -> None:  # noqa: B027 (optional)
        """See the result of any seat's move, before the game resets."""

    def reset(self, rows: Rows) -> None:  # noqa: B027 (optional)
        """An episode starts."""

    def meet(self, rows: Rows, variant: Array) -> None:
        """A period starts, in which the rows are played as these variants."""
        self.variant[rows] = variant

    def arrays(self) -> dict[str, Array]:
        """The live arrays that hold all state, for the two methods below."""
        return {"variant": self.variant, "streams": self.streams}

    def state_dict(self) -> dict[str, Any]:
        return {name: array.copy() for name, array in self.arrays().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, array in self.arrays().items():
            array[...] = state[name]

    def _action_mask(self, rows: Rows) -> Array | None:
        """The seat's legal actions in rows where it must act, each of which needs one."""
        mask: Array | None = self.game.action_mask(rows, self.seat)
        if mask is not None and not mask.any(1).all():
            raise UserError(
                f"The action mask of {self.game.seats[self.seat].name} in environment "
                f"{rows[np.argmin(mask.any(1))]} has no legal action."
            )
        return mask


@dataclass(frozen=True)
class PeerSpec:
    """One peer: the class that plays it, and its parameters as plain data."""

    player: type[Peer]
    parameters: Mapping[str, Any]
    identity: str
    """Its name. Peers of the same name are one class to the classifier."""
    kind: str | None = None
    """A coarser name, which held-out peers may share."""

    def label(self, labels: str) -> str:
        """The class that the classifier should name, with this value of --peer-labels."""
        return self.kind if labels == "kind" and self.kind else self.identity


@dataclass(frozen=True)
class PeerSet:
    """A peer for every seat but the ego's, in seat order."""

    peers: tuple[PeerSpec, ...] = ()
    weight: float = 1.0
    """How often training meets it, beside the others."""

    @property
    def name(self) -> str:
        return "; ".join(peer.identity for peer in self.peers) or "alone"


Pool = Sequence[PeerSet]


@dataclass(frozen=True)
class Pools:
    """By default each is a pool of one with no seats, as a single-agent task needs."""

    train: Pool = field(default=(PeerSet(),))
    validation: Pool = field(default=(PeerSet(),))
    eval: Pool = field(default=(PeerSet(),))


def pool_random(seed: int, pool: str) -> np.random.Generator:
    """A generator for drawing one pool, so that the size of one never changes another."""
    return np.random.default_rng([seed, POOL_NAMES.index(pool)])


def pool_size(settings: DrawnPoolSettings, pool: str) -> int:
    return int(getattr(settings, f"{pool}_pool_size"))


def paper_pool(folder: Path, settings: DrawnPoolSettings, pool: str) -> list[dict[str, Any]]:
    """A game's entries in its `paper_pools.json`; none if the seed or the size is another."""
    entries = json.loads((folder / "paper_pools.json").read_text()).get(pool, [])
    return entries if settings.pool_seed == 1 and len(entries) == pool_size(settings, pool) else []


def label_names(game: Game, training: Pool) -> tuple[tuple[str, ...], ...]:
    """The classes of each peer seat; one shared list when the game shuffles its seats."""
    seats = zip(*(peer_set.peers for peer_set in training), strict=True)
    names = [[peer.label(game.settings.peer_labels) for peer in seat] for seat in seats]
    if game.peer_order is not None:
        names = [[name for seat in names for name in seat]] * len(names)
    return tuple(tuple(dict.fromkeys(seat)) for seat in names)


def label_table(pool: Pool, names: Sequence[Sequence[str]], labels: str) -> Array:
    """[peer sets, peer seats]: each peer's class, or -1 where training had none like it."""
    table = np.full((len(pool), len(names)), -1, np.int64)
    for seat, classes in enumerate(names):
        index = {name: number for number, name in enumerate(classes)}
        table[:, seat] = [index.get(peer_set.peers[seat].label(labels), -1) for peer_set in pool]
    return table
