"""Hanabi as a batched game."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.game import GAMES, Game, Outcome, Seat
from environment.hanabi import rules
from environment.hanabi.conventions import CONVENTION_SIZE, decide
from environment.hanabi.peer import draw_pools
from environment.hanabi.settings import HanabiSettings
from environment.hanabi.state import MOVER, NONE, VARIANTS, card_name, new_state
from environment.pools.peers import Pools

_TO_MOVE = np.array([(True, False), (False, True), (False, False)])


@GAMES.register("Hanabi")
class Hanabi(Game):
    """Its `advice` is what a scripted partner would do in the ego's place, and `forfeit` the
    points that go with the last life."""

    Settings = HanabiSettings
    settings: HanabiSettings
    signals = ("advice", "forfeit")

    def __init__(self, settings: HanabiSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.rules = VARIANTS[settings.variant]
        self.state = new_state(self.rules, num_envs, seed)
        self.convention = np.full((num_envs, CONVENTION_SIZE), NONE)
        """The partner's, in episodes for which a scripted one has filled it in."""
        # Each draw can return a hint token, and the last is followed by two moves.
        draws = len(self.rules.deck) - 2 * self.rules.hand_size
        self.horizon = (2 * draws + self.rules.hints + 2) // 2
        self._obs_size = sum(rules.observation_parts(self.rules).values())
        self._obs_size += 2 * self.rules.hand_size * settings.own_hint
        self.seats = tuple(
            Seat(
                f"player_{seat}",
                spaces.Box(0, 1, (self._obs_size,)),
                spaces.Discrete(self.rules.num_actions),
            )
            for seat in range(2)
        )

    def pools(self) -> Pools:
        return draw_pools(self.settings)

    def reset(self, rows: Rows) -> None:
        rules.shuffle(self.state.deck, self.state.streams, rows)
        rules.deal(self.rules, self.state, rows)
        self.convention[rows] = NONE

    def observe(self, rows: Rows, seat: int) -> Array:
        return rules.observe(self.rules, self.state, rows, seat, self._obs_size)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        signals = {} if "advice" in self.unread_signals else {"advice": self._advise(rows)}
        reward, is_over = rules.step(self.rules, self.state, rows, actions[0], actions[1])
        signals["forfeit"] = np.maximum(-reward[:, 0], 0)
        return Outcome(reward, is_over, np.zeros(len(rows), bool), signals)

    def to_move(self, rows: Rows) -> Array:
        return _TO_MOVE.take(self.state.board[rows, MOVER], 0)

    def action_mask(self, rows: Rows, seat: int) -> Array:
        return rules.action_mask(self.rules, self.state.hands, self.state.board, rows, seat)

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict() | {"convention": self.convention}

    def start_from(self, row: int, state: Any) -> None:
        """`state` has `deck`: its top cards, such as R1 or Y5, of which seat 0 takes the first
        and seat 1 the next. The others lie beneath them at random."""
        cards = self.state.deck[row].tolist()
        numbers = {card_name(card): card for card in cards}
        try:
            top = [numbers[name] for name in state["deck"]]
        except (KeyError, IndexError, TypeError):
            top = []
        if not top or Counter(top) - Counter(cards):
            raise UserError(
                f"The state needs cards that the deck has, from R1 to {card_name(max(cards))}, "
                f"as in {{'deck': ['R1', 'Y5']}}, not {state!r:.80}."
            )
        for card in top:
            cards.remove(card)
        self.state.deck[row] = top + cards
        rules.deal(self.rules, self.state, np.array([row]))

    def _advise(self, rows: Rows) -> Array:
        advice, ego = np.full(len(rows), NONE), self.settings.player_id
        is_asked = (self.state.board[rows, MOVER] == ego) & (self.convention[rows, 0] != NONE)
        if len(asked := rows[is_asked]):
            advice[is_asked] = decide(self.rules, self.state, self.convention[asked], asked, ego)
        return advice
