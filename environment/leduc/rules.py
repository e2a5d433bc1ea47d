"""The rules of Leduc poker, as tables over the nodes of its betting tree.

Suits decide nothing, so a card is its rank. A deal is seat 0's card, seat 1's and the public one.
"""

from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled

CARDS = "JQK"
FOLD, CALL, RAISE = range(3)
"""With nothing to match, a call is a check and a raise is a bet."""
NOBODY = -1
PUBLIC = 2
"""The public card's place in a deal."""
OWN_CARD, PUBLIC_CARD, BETS, OTHER_CARD, OBS_SIZE = 2, 5, 8, 24, 27
"""Where the parts of an observation start, after the seat."""
_RAISES, _MOST_RAISES, _MOST_MOVES = (2, 4), 2, 4


class Node(NamedTuple):
    parent: int
    rounds: tuple[tuple[int, ...], ...]
    """The actions of each round that has begun."""
    stakes: tuple[int, ...]
    mover: int
    folder: int = NOBODY


def _after(number: int, node: Node, action: int) -> Node | None:
    """None if the action is not legal."""
    *earlier, moves = node.rounds
    is_facing_bet = node.stakes[0] != node.stakes[1]
    if node.mover == NOBODY or (action == FOLD and not is_facing_bet):
        return None
    if action == RAISE and moves.count(RAISE) == _MOST_RAISES:
        return None
    rounds, stakes = (*earlier, (*moves, action)), list(node.stakes)
    if action == FOLD:
        return Node(number, rounds, node.stakes, NOBODY, folder=node.mover)
    stakes[node.mover] = max(stakes) + (action == RAISE) * _RAISES[len(earlier)]
    if action == RAISE or not moves:
        return Node(number, rounds, tuple(stakes), 1 - node.mover)
    if earlier:
        return Node(number, rounds, tuple(stakes), NOBODY)
    return Node(number, (*rounds, ()), tuple(stakes), 0)


def _grow_tree() -> tuple[list[Node], Array]:
    nodes, children = [Node(NOBODY, ((),), (1, 1), 0)], []
    for number, node in enumerate(nodes):
        for action in (FOLD, CALL, RAISE):
            child = _after(number, node, action)
            children.append(len(nodes) if child else NOBODY)
            nodes.extend([child] if child else [])
    return nodes, np.reshape(children, (-1, 3))


NODES, NEXT = _grow_tree()
"""Parents come before their children. NEXT is [node, action], and NOBODY where not legal."""
MOVER = np.array([node.mover for node in NODES])
TO_MOVE = MOVER[:, None] == np.arange(2)
LEGAL = TO_MOVE.T[:, :, None] & (NEXT != NOBODY)
"""[seat, node, action]."""
IS_PUBLIC = np.array([len(node.rounds) == 2 for node in NODES])
IS_SHOWDOWN = np.array([node.mover == node.folder == NOBODY for node in NODES])


def _payoffs() -> Array:
    first, second, public = np.indices((3, 3, 3))
    showdown = np.sign(first + 3 * (first == public) - second - 3 * (second == public))
    payoffs = np.zeros((len(NODES), 3, 3, 3))
    for number, node in enumerate(NODES):
        if node.mover == NOBODY:
            winner = showdown if node.folder == NOBODY else 2 * node.folder - 1
            payoffs[number] = winner * min(node.stakes)
    return payoffs


def _bets_seen() -> Array:
    seen = np.zeros((len(NODES), 2, _MOST_MOVES, 3), np.float32)
    for number, node in enumerate(NODES):
        for round_, moves in enumerate(node.rounds):
            seen[number, round_, range(len(moves)), list(moves)] = 1
    return seen[..., CALL:].reshape(len(NODES), -1)


PAYOFF = _payoffs()
"""[node, *deal]: the chips that seat 0 wins."""
_BETS_SEEN = _bets_seen()


@compiled
def deal(cards: Array, node: Array, streams: Array, rows: Rows) -> None:
    for row in rows:
        # Three of the six cards: each draw skips those that are gone.
        first = below(streams, row, 6)
        second = below(streams, row, 5)
        second += second >= first
        public = below(streams, row, 4)
        public += public >= min(first, second)
        public += public >= max(first, second)
        cards[row, 0], cards[row, 1], cards[row, PUBLIC] = first // 2, second // 2, public // 2
        node[row] = 0


@compiled
def step(cards: Array, node: Array, rows: Rows, first: Array, second: Array) -> tuple[Array, Array]:
    """Make each mover's legal action. Gives the rewards [rows, seats], and which hands are over."""
    rewards, is_over = np.empty((len(rows), 2)), np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        node[row] = now = NEXT[node[row], second[i] if MOVER[node[row]] else first[i]]
        rewards[i, 0] = PAYOFF[now, cards[row, 0], cards[row, 1], cards[row, PUBLIC]]
        rewards[i, 1] = 0 - rewards[i, 0]
        is_over[i] = MOVER[now] == NOBODY
    return rewards, is_over


@compiled
def observe(cards: Array, node: Array, rows: Rows, seat: int) -> Array:
    obs = np.zeros((len(rows), OBS_SIZE), np.float32)
    for i, row in enumerate(rows):
        obs[i, seat] = obs[i, OWN_CARD + cards[row, seat]] = 1
        obs[i, PUBLIC_CARD + cards[row, PUBLIC]] = IS_PUBLIC[node[row]]
        for entry in range(OTHER_CARD - BETS):
            obs[i, BETS + entry] = _BETS_SEEN[node[row], entry]
        obs[i, OTHER_CARD + cards[row, 1 - seat]] = IS_SHOWDOWN[node[row]]
    return obs
