"""What the batched small games share: a payout, and peers that always make the same move."""

from collections.abc import Sequence

import numpy as np

from environment import GameSettings, Peer, PeerSet, PeerSpec, Pools
from environment.common.arrays import Array, Rows
from environment.common.settings import Positive


class PayoutSettings(GameSettings):
    """Small games"""

    payout: Positive = 1.0
    """Multiplies every reward."""


class Habit(Peer):
    def act(self, rows: Rows) -> Array:
        return np.asarray(np.array([each["move"] for each in self.variants])[self.variant[rows]])


def habit_pools(moves: Sequence[object]) -> Pools:
    """The same peers train, validate and score, so that the best score can be worked out."""
    pool = [PeerSet((PeerSpec(Habit, {"move": move}, f"habit {move}"),)) for move in moves]
    return Pools(pool, pool, pool)
