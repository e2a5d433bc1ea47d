"""Kuhn poker as a batched game."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows, random_streams
from environment.common.errors import UserError
from environment.game import GAMES, Game, Outcome, Seat
from environment.kuhn import rules
from environment.kuhn.pools import draw_pools
from environment.kuhn.settings import KuhnSettings
from environment.pools.peers import Pools


@GAMES.register("KuhnPoker")
class KuhnPoker(Game):
    Settings = KuhnSettings
    settings: KuhnSettings
    horizon = 2
    signals = ("luck",)
    one_hot_blocks = (rules.STAGES, 3, 3)

    def __init__(self, settings: KuhnSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.cards = np.zeros((num_envs, 2), np.int64)
        self.node = np.zeros(num_envs, np.int64)
        self.streams = random_streams(seed, num_envs)
        self.regret = np.full((num_envs, 3, 2, 2), np.nan)
        """From `regrets`, where a scripted peer has filled it in."""
        self.seats = tuple(
            Seat(f"player_{seat}", spaces.Box(0, 1, (rules.OBS_SIZE,)), spaces.Discrete(2))
            for seat in range(2)
        )

    def pools(self) -> Pools:
        return draw_pools(self.settings)

    def begin_period(self, rows: Rows) -> None:
        self.regret[rows] = np.nan

    def reset(self, rows: Rows) -> None:
        rules.deal(self.cards, self.node, self.streams, rows)

    def observe(self, rows: Rows, seat: int) -> Array:
        return rules.observe(self.cards, self.node, rows, seat)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        reward, is_over, luck = rules.step(
            self.cards, self.node, self.regret, rows, actions[0], actions[1]
        )
        return Outcome(reward, is_over, np.zeros(len(rows), bool), {"luck": luck})

    def to_move(self, rows: Rows) -> Array:
        return rules.TO_MOVE[self.node[rows]]

    def arrays(self) -> Mapping[str, Array]:
        return {name: getattr(self, name) for name in ("cards", "node", "streams", "regret")}

    def start_from(self, row: int, state: Any) -> None:
        """`state` has `cards`: one for each seat, as 0, 1, 2 or as J, Q, K."""
        cards = rules.read_cards(state)
        if len(cards) != 2 or cards[0] == cards[1]:
            raise UserError(
                f"The state needs two different cards, as in {{'cards': ['K', 'J']}}, "
                f"not {state!r:.80}."
            )
        self.cards[row], self.node[row] = cards, rules.OPENING
