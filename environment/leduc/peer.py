"""The scripted opponent, and its pools. It has one style for each round of betting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, compiled, uniform
from environment.leduc.analysis import STATES, regrets
from environment.leduc.rules import CALL, FOLD, IS_PUBLIC, PUBLIC, RAISE
from environment.leduc.settings import LeducSettings
from environment.pools.paired import paired_pools
from environment.pools.peers import Peer, PeerSpec, Pool, Pools

STYLES = {
    "honest": ((0, 0.2, 1), (0.9, 0.3, 0)),
    "timid": ((0, 0, 0.3), (1, 0.9, 0.2)),
    "caller": ((0, 0, 0.1), (0, 0, 0)),
    "maniac": ((0.9, 0.9, 1), (0, 0, 0)),
    "bluffer": ((0.8, 0.1, 0.9), (0.9, 0.3, 0)),
    "trapper": ((0, 0.7, 0.1), (0.9, 0.1, 0)),
    "backwards": ((0.9, 0.4, 0), (0.3, 0.7, 0)),
}
"""With a weak, a middling and a strong hand: how often it raises, and how often it otherwise
folds to a bet."""
JITTER = 0.15
"""How far a drawn peer's probabilities may lie from its style's."""


def peer_strategy(parameters: Mapping[str, Any], seat: int) -> Array:
    """[state, action], from `raises` and `folds`, which are each [round][strength]."""
    states = STATES[seat]
    is_second = IS_PUBLIC[states.node]
    # Beside the public card, there are a lower and a higher card that make no pair.
    unpaired = states.card - (states.card > states.public)
    strength = np.where(is_second, np.where(states.card == states.public, 2, unpaired), states.card)
    raises, folds = (
        np.array(parameters[name])[is_second.astype(int), strength] * states.legal[:, action]
        for name, action in (("raises", RAISE), ("folds", FOLD))
    )
    return np.stack([(1 - raises) * folds, (1 - raises) * (1 - folds), raises], 1)


def pool_strategies(pool: Pool, seat: int) -> Array:
    """[peers, state, action] for a pool of scripted peers in this seat."""
    return np.stack([peer_strategy(peer_set.peers[0].parameters, seat) for peer_set in pool])


class StylePlayer(Peer):
    """Its parameters are those of `peer_strategy`."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self.strategies = np.stack([peer_strategy(variant, seat) for variant in variants])
        if seat != game.settings.player_id:
            game.regrets = regrets(1 - seat, self.strategies)

    def reset(self, rows: Rows) -> None:
        if self.seat != self.game.settings.player_id:
            self.game.opponent[rows] = self.variant[rows]

    def act(self, rows: Rows) -> Array:
        cards, number = self.game.cards, STATES[self.seat].number
        state = number[self.game.node[rows], cards[rows, self.seat], cards[rows, PUBLIC]]
        return _choose(self.strategies[self.variant[rows], state], self.streams, rows)


@compiled
def _choose(chances: Array, streams: Array, rows: Rows) -> Array:
    actions = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        draw = uniform(streams, row)
        actions[i] = FOLD if draw < chances[i, FOLD] else CALL + (1 - draw <= chances[i, RAISE])
    return actions


def draw_pools(settings: LeducSettings) -> Pools:
    def draw(first: str, second: str, _: int, random: np.random.Generator, tag: str) -> PeerSpec:
        chances = np.stack([STYLES[first], STYLES[second]], 1)
        raises, folds = (chances + random.uniform(-JITTER, JITTER, chances.shape)).clip(0, 1)
        parameters = {"raises": raises.round(2).tolist(), "folds": folds.round(2).tolist()}
        kind = f"{first}, then {second}"
        return PeerSpec(StylePlayer, parameters, f"{kind} ({tag})", kind)

    return paired_pools(settings, list(STYLES), draw)
