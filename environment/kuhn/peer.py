"""The scripted opponent, who bets and calls with fixed chances."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, compiled, uniform
from environment.kuhn.regret import regrets
from environment.kuhn.rules import STAGE_SEEN
from environment.pools.peers import Peer

SOUND_CHOICES = {"bet_queen": 0.0, "bet_king": 1.0, "call_jack": 0.0, "call_king": 1.0}
"""The four choices that have one right answer, unless a peer's parameters say otherwise."""
_BY_CARD_AND_STAGE = (("bluff", "call_jack"), ("bet_queen", "call"), ("bet_king", "call_king"))


def peer_strategy(parameters: Mapping[str, float]) -> Array:
    """[card, stage]: the peer's probability of a bet after a check, and of calling a bet."""
    chances = {**SOUND_CHOICES, **parameters}
    return np.array([[chances[name] for name in card] for card in _BY_CARD_AND_STAGE], float)


class ScriptedPlayer(Peer):
    """Parameters: `bluff`, `call`, and any of `SOUND_CHOICES`; all are probabilities."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self.strategies = np.stack([peer_strategy(variant) for variant in variants])
        self._regrets = regrets(self.strategies)

    def meet(self, rows: Rows, variant: Array) -> None:
        super().meet(rows, variant)
        if self.seat == 1:
            self.game.regret[rows] = self._regrets[variant]

    def act(self, rows: Rows) -> Array:
        stage = STAGE_SEEN[self.game.node[rows], self.seat]
        probability = self.strategies[self.variant[rows], self.game.cards[rows, self.seat], stage]
        return _toss(probability, self.streams, rows)


@compiled
def _toss(probability: Array, streams: Array, rows: Rows) -> Array:
    actions = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        actions[i] = uniform(streams, row) < probability[i]
    return actions
