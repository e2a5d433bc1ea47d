"""The arrays that hold foraging's state, and the questions that its compiled code asks of them."""

from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array, inlined

WAIT, UP, DOWN, LEFT, RIGHT, LOAD = range(6)
MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])
"""What each action adds to (y, x)."""
Y, X, LEVEL = range(3)
"""The entries of a player or a food. y is the grid's row, counted downwards, and x its column."""


class Rules(NamedTuple):
    size: int
    horizon: int
    max_player_level: int
    coop: bool
    solo_foods: bool
    shared_reward: bool
    jumanji: bool


class State(NamedTuple):
    """What changes, with one row for each environment."""

    players: Array
    """[envs, players, 3]."""
    foods: Array
    """[envs, foods, 3]. One that is eaten, or found no room, has level 0. Under lbforaging's
    rules they are in reading order."""
    total_level: Array
    """The sum of the foods' levels at the start, by which rewards are divided."""
    time: Array
    streams: Array


@inlined
def distance(things: Array, row: int, index: int, y: int, x: int) -> int:
    """Steps on an empty grid from a player or a food to the cell."""
    return abs(things[row, index, Y] - y) + abs(things[row, index, X] - x)


@inlined
def any_within(things: Array, row: int, y: int, x: int, steps: int) -> bool:
    """Whether one of the players, or of the foods that are left, is so near the cell."""
    found = False
    for index in range(things.shape[1]):
        found |= (things[row, index, LEVEL] > 0) & (distance(things, row, index, y, x) <= steps)
    return found
