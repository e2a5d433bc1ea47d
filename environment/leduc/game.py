"""Leduc poker as a batched game."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows, compiled, random_streams
from environment.common.errors import UserError
from environment.game import GAMES, Game, Outcome, Seat
from environment.kuhn.rules import read_cards
from environment.leduc import rules
from environment.leduc.analysis import NUM_STATES, STATES
from environment.leduc.peer import draw_pools
from environment.leduc.rules import NOBODY, PUBLIC
from environment.leduc.settings import LeducSettings
from environment.pools.peers import Pools


@GAMES.register("LeducPoker")
class LeducPoker(Game):
    """Against a scripted peer, `luck` is the ego's reward plus the regret of its choice, so that
    the reward less the luck is what the choice was worth. Against any other it is 0."""

    Settings = LeducSettings
    settings: LeducSettings
    horizon = 4
    signals = ("luck",)

    def __init__(self, settings: LeducSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.cards = np.zeros((num_envs, 3), np.int64)
        self.node = np.zeros(num_envs, np.int64)
        self.streams = random_streams(seed, num_envs)
        self.regrets = np.zeros((0, NUM_STATES, 3))
        """The ego's, against each scripted peer. Their player fills this in, and `opponent`."""
        self.opponent = np.full(num_envs, NOBODY)
        self.seats = tuple(
            Seat(f"player_{seat}", spaces.Box(0, 1, (rules.OBS_SIZE,)), spaces.Discrete(3))
            for seat in range(2)
        )

    def pools(self) -> Pools:
        return draw_pools(self.settings)

    def reset(self, rows: Rows) -> None:
        rules.deal(self.cards, self.node, self.streams, rows)
        self.opponent[rows] = NOBODY

    def observe(self, rows: Rows, seat: int) -> Array:
        return rules.observe(self.cards, self.node, rows, seat)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        ego = self.settings.player_id
        states = STATES[ego].number[
            self.node[rows], self.cards[rows, ego], self.cards[rows, PUBLIC]
        ]
        reward, is_over = rules.step(self.cards, self.node, rows, actions[0], actions[1])
        luck = _luck(self.regrets, self.opponent[rows], states, actions[ego], reward, ego)
        return Outcome(reward, is_over, np.zeros(len(rows), bool), {"luck": luck})

    def to_move(self, rows: Rows) -> Array:
        return rules.TO_MOVE.take(self.node[rows], 0)

    def action_mask(self, rows: Rows, seat: int) -> Array:
        return rules.LEGAL[seat].take(self.node[rows], 0)

    def arrays(self) -> Mapping[str, Array]:
        return {name: getattr(self, name) for name in ("cards", "node", "streams", "opponent")}

    def start_from(self, row: int, state: Any) -> None:
        """`state` has `cards`: seat 0's, seat 1's and the public one, as 0, 1, 2 or as J, Q, K."""
        cards = read_cards(state)
        if len(cards) != 3 or len(set(cards)) == 1:
            raise UserError(
                "The state needs a card for each seat and the public one, not all alike, as in "
                f"{{'cards': ['K', 'J', 'J']}}, not {state!r:.80}."
            )
        self.cards[row], self.node[row] = cards, 0


@compiled
def _luck(
    regrets: Array, opponents: Array, states: Array, actions: Array, reward: Array, ego: int
) -> Array:
    luck = np.zeros(len(states))
    for i, opponent in enumerate(opponents):
        if opponent != NOBODY:
            regret = 0 if states[i] == NOBODY else regrets[opponent, states[i], actions[i]]
            luck[i] = reward[i, ego] + regret
    return luck
