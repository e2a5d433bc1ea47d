"""The rules of Kuhn poker, as tables over the nodes of its betting tree."""

from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled

CARDS = "JQK"
PASS, BET = range(2)
"""Check or fold, and bet or call."""

# The first seven nodes are also the stages that observations show.
OPENING, FACING_BET, CHECK_CHECK, CHECK_BET_FOLD, CHECK_BET_CALL, BET_FOLD, BET_CALL = range(7)
AFTER_CHECK, AFTER_BET = 7, 8
STAGES, NODES = 7, 9
OWN_CARD, OTHER_CARD, OBS_SIZE = STAGES, STAGES + 3, STAGES + 6

TO_MOVE = np.zeros((NODES, 2), bool)
TO_MOVE[[OPENING, FACING_BET], 0] = TO_MOVE[[AFTER_CHECK, AFTER_BET], 1] = True

_NEXT = np.repeat(np.arange(NODES)[:, None], 2, axis=1)
_NEXT[OPENING] = AFTER_CHECK, AFTER_BET
_NEXT[AFTER_CHECK] = CHECK_CHECK, FACING_BET
_NEXT[AFTER_BET] = BET_FOLD, BET_CALL
_NEXT[FACING_BET] = CHECK_BET_FOLD, CHECK_BET_CALL

# Until the hand ends, a seat sees whether it faces a bet.
STAGE_SEEN = np.repeat(np.arange(NODES)[:, None], 2, axis=1)
STAGE_SEEN[AFTER_CHECK] = OPENING, OPENING
STAGE_SEEN[AFTER_BET] = OPENING, FACING_BET
STAGE_SEEN[FACING_BET] = FACING_BET, OPENING

IS_SHOWDOWN = np.isin(np.arange(NODES), (CHECK_CHECK, CHECK_BET_CALL, BET_CALL))

PAYOFF = np.zeros((NODES, 3, 3))
"""[node, first seat's card, second seat's card]: the chips that the first seat wins."""
PAYOFF[CHECK_CHECK] = np.sign(np.subtract.outer(range(3), range(3)))
PAYOFF[CHECK_BET_CALL] = PAYOFF[BET_CALL] = 2 * PAYOFF[CHECK_CHECK]
PAYOFF[CHECK_BET_FOLD], PAYOFF[BET_FOLD] = -1, 1


@compiled
def deal(cards: Array, node: Array, streams: Array, rows: Rows) -> None:
    for row in rows:
        cards[row, 0] = below(streams, row, 3)
        cards[row, 1] = (cards[row, 0] + 1 + below(streams, row, 2)) % 3
        node[row] = OPENING


@compiled
def step(
    cards: Array, node: Array, regret: Array, rows: Rows, first: Array, second: Array
) -> tuple[Array, Array, Array]:
    """Both seats' rewards, whether each hand is over, and the first seat's luck: its reward
    plus its regret, or 0 where that is unknown."""
    luck = np.zeros(len(rows))
    rewards = np.empty((len(rows), 2))
    is_over = np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        action = first[i] if TO_MOVE[node[row], 0] else second[i]
        if TO_MOVE[node[row], 0]:
            luck[i] = regret[row, cards[row, 0], node[row], action]
        node[row] = now = _NEXT[node[row], action]
        rewards[i, 0] = PAYOFF[now, cards[row, 0], cards[row, 1]]
        rewards[i, 1] = 0 - rewards[i, 0]
        is_over[i] = not (TO_MOVE[now, 0] or TO_MOVE[now, 1])
        luck[i] = 0 if np.isnan(regret[row, 0, 0, 0]) else luck[i] + rewards[i, 0]
    return rewards, is_over, luck


@compiled
def observe(cards: Array, node: Array, rows: Rows, seat: int) -> Array:
    obs = np.zeros((len(rows), OBS_SIZE), np.float32)
    for i, row in enumerate(rows):
        obs[i, STAGE_SEEN[node[row], seat]] = obs[i, OWN_CARD + cards[row, seat]] = 1
        obs[i, OTHER_CARD + cards[row, 1 - seat]] = IS_SHOWDOWN[node[row]]
    return obs


def read_cards(state: Any) -> list[int]:
    """The ranks of a user's `state["cards"]`; none if one of them is not 0, 1, 2, J, Q or K."""
    names = [0, 1, 2, *CARDS]
    try:
        return [names.index(card) % 3 for card in state["cards"]]
    except (KeyError, IndexError, TypeError, ValueError):
        return []
