"""The scripted partner, and its pools. A convention is a meaning for each kind of hint."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows
from environment.hanabi.conventions import MEANINGS, decide, encode
from environment.hanabi.settings import HanabiSettings
from environment.pools.peers import Peer, PeerSpec, Pools, paired_pools


class ConventionPlayer(Peer):
    """Parameters: `colour` and `rank`, the `MEANINGS` of the two kinds of hint, and `discards`,
    `oldest` or `newest`, for a choice between cards that look alike."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self.conventions = np.stack([encode(variant) for variant in variants])

    def reset(self, rows: Rows) -> None:
        self.game.convention[rows] = self.conventions[self.variant[rows]]

    def act(self, rows: Rows) -> Array:
        conventions = self.conventions[self.variant[rows]]
        actions: Array = decide(self.game.rules, self.game.state, conventions, rows, self.seat)
        return actions


def draw_pools(settings: HanabiSettings) -> Pools:
    def draw(colour: str, rank: str, lap: int, random: np.random.Generator, tag: str) -> PeerSpec:
        discards = ("oldest", "newest")[(MEANINGS.index(colour) + MEANINGS.index(rank) + lap) % 2]
        parameters = {"colour": colour, "rank": rank, "discards": discards}
        name = f"colour: {colour}, rank: {rank} ({tag})"
        return PeerSpec(ConventionPlayer, parameters, name, kind=f"colour: {colour}")

    return paired_pools(settings, MEANINGS, draw)
