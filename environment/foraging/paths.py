"""Shortest ways round foods and players.

Cells are numbered on a grid with a wall round it, so that the search checks no bounds.
"""

import numpy as np

from environment.common.arrays import Array, compiled, inlined
from environment.foraging.state import LEVEL, MOVES, RIGHT, UP, WAIT, X, Y

FAR = 10_000
"""The length of a way that does not exist."""
_OPEN = -1


@inlined
def cell_of(things: Array, row: int, index: int, size: int) -> int:
    return (things[row, index, Y] + 1) * (size + 2) + things[row, index, X] + 1


@compiled
def scratch(size: int) -> Array:
    """Working memory for `shortest_way`: the empty grid, each cell's steps, and a queue."""
    buffers = np.full((3, size + 2, size + 2), FAR, np.int16)
    buffers[0, 1:-1, 1:-1] = _OPEN
    return buffers.reshape(3, -1)


@compiled
def shortest_way(
    buffers: Array, size: int, players: Array, foods: Array, row: int, food: int, start: int
) -> tuple[int, int]:
    """The first move from the cell `start` to the food, and the way's length.

    The search runs breadth first, backwards from the food. With no way there, the move is to wait.
    """
    empty, steps, queue = buffers[0], buffers[1], buffers[2]
    for cell in range(len(steps)):
        steps[cell] = empty[cell]
    for seat in range(players.shape[1]):
        steps[cell_of(players, row, seat, size)] = FAR
    for other in range(foods.shape[1]):
        if foods[row, other, LEVEL] > 0:
            steps[cell_of(foods, row, other, size)] = FAR
    queue[0], head, tail = cell_of(foods, row, food, size), 0, 1
    steps[queue[0]] = 0
    while head < tail:
        for move in range(UP, RIGHT + 1):
            before = queue[head] - MOVES[move, Y] * (size + 2) - MOVES[move, X]
            if before == start:
                return move, steps[queue[head]] + 1
            if steps[before] == _OPEN:
                steps[before], queue[tail] = steps[queue[head]] + 1, before
                tail += 1
        head += 1
    return WAIT, FAR
