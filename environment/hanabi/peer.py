"""The scripted partner, and its pools. A convention is a meaning for each kind of hint."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows
from environment.hanabi.conventions import DISCARDS, MEANINGS, PREFERENCES, decide, encode
from environment.hanabi.settings import HanabiSettings
from environment.pools.paired import paired_pools
from environment.pools.peers import Peer, PeerSpec, Pools


class ConventionPlayer(Peer):
    """Parameters: `colour` and `rank`, the `MEANINGS` of the two kinds of hint, and two quirks for
    close choices: which card it `discards`, and which kind of hint it `prefers`."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self.conventions = np.stack([encode(variant) for variant in variants])

    def reset(self, rows: Rows) -> None:
        self.game.convention[rows] = self.conventions.take(self.variant[rows], 0)

    def act(self, rows: Rows) -> Array:
        conventions = self.conventions.take(self.variant[rows], 0)
        actions: Array = decide(self.game.rules, self.game.state, conventions, rows, self.seat)
        return actions


def draw_pools(settings: HanabiSettings) -> Pools:
    def draw(colour: str, rank: str, quirk: int, random: np.random.Generator, tag: str) -> PeerSpec:
        quirks = {"discards": DISCARDS[quirk % 2], "prefers": PREFERENCES[quirk // 2]}
        parameters = {"colour": colour, "rank": rank, **quirks}
        kind = f"{colour} / {rank}".replace("play ", "")
        return PeerSpec(ConventionPlayer, parameters, f"{kind} ({tag})", kind)

    return paired_pools(settings, MEANINGS, draw)
