"""The arrays that hold Hanabi's state, and the numbering of its cards and actions.

A card is `colour * RANKS + rank`, both from 0. A set of cards, or of slots, has a bit for each.
"""

from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array, inlined, random_streams

COLOURS, RANKS = "RYGWB", 5
COPIES = np.array([3, 2, 2, 2, 1])
NONE = -1

DISCARD, PLAY, HINT_COLOUR, HINT_RANK = range(4)
"""The kinds of action, in the order of their numbers."""
DRAWN, HINTS, LIVES, MOVER, LAST_TURNS, SCORE = range(6)
"""The entries of `State.board`. MOVER is NONE once the game is over."""
CARD, POSSIBLE, TOLD = range(3)
"""The entries of a slot: its card or NONE, the set that hints leave it, and a bit for each kind
of hint that has touched it."""
SEAT, KIND, VALUE, TOUCHED, SHOWN, SCORED, REFUNDED = range(7)
"""The entries of `State.last`. SEAT is NONE before the first move. VALUE is the slot, colour or
rank, TOUCHED a hint's set of slots, SHOWN the card that left a hand, and REFUNDED whether a play
returned a hint token."""


class Rules(NamedTuple):
    colours: int
    hand_size: int
    hints: int
    lives: int

    @property
    def deck(self) -> Array:
        return np.repeat(np.arange(self.colours * RANKS), np.tile(COPIES, self.colours))

    @property
    def num_actions(self) -> int:
        return 2 * self.hand_size + self.colours + RANKS


VARIANTS = {"small": Rules(2, 2, 3, 1), "full": Rules(5, 5, 8, 3)}


class State(NamedTuple):
    """What changes, with one row for each environment."""

    deck: Array
    """[envs, cards], in the order of drawing."""
    hands: Array
    """[envs, seats, slots, 3]. The oldest card is in slot 0."""
    fireworks: Array
    """[envs, colours]: the cards played of each."""
    discards: Array
    """[envs, colours * RANKS]: how many of each card."""
    board: Array
    last: Array
    """The last move."""
    hinted: Array
    """[envs, seats, 2]: the slots that the seat's own last move touched by colour, and by rank."""
    streams: Array


def new_state(rules: Rules, num_envs: int, seed: int) -> State:
    def zeros(*shape: int) -> Array:
        return np.zeros((num_envs, *shape), np.int64)

    return State(
        deck=np.tile(rules.deck, (num_envs, 1)),
        hands=zeros(2, rules.hand_size, TOLD + 1),
        fireworks=zeros(rules.colours),
        discards=zeros(rules.colours * RANKS),
        board=zeros(SCORE + 1),
        last=zeros(REFUNDED + 1),
        hinted=zeros(2, 2),
        streams=random_streams(seed, num_envs),
    )


def card_name(card: int) -> str:
    return f"{COLOURS[card // RANKS]}{card % RANKS + 1}"


@inlined
def first_action(rules: Rules, kind: int) -> int:
    """Add a slot, colour or rank to it for the action's number."""
    return min(kind, HINT_COLOUR) * rules.hand_size + (kind == HINT_RANK) * rules.colours


@inlined
def kind_of(rules: Rules, action: int) -> int:
    if action < 2 * rules.hand_size:
        return action // rules.hand_size
    return HINT_COLOUR if action < first_action(rules, HINT_RANK) else HINT_RANK


@inlined
def named_cards(kind: int, value: int) -> int:
    """The set of cards of a hint's colour or rank."""
    return 0b11111 << RANKS * value if kind == HINT_COLOUR else 0b1_00001_00001_00001_00001 << value
