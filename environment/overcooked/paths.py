"""Walking distances in a kitchen."""

import numpy as np

from environment.common.arrays import Array, compiled
from environment.overcooked.kitchen import FLOOR
from environment.overcooked.state import LEFT, NOTHING, UP

UNREACHABLE = 10_000


@compiled
def distances_to(tile: Array, width: int, target: int, blocked: int) -> Array:
    """The steps from each floor cell to `target`, without crossing the cell `blocked`."""
    distance = np.full(len(tile), UNREACHABLE, np.int16)
    queue = np.empty(len(tile), np.int64)
    distance[target], queue[0] = 0, target
    head, tail = 0, 1
    while head < tail:
        cell = queue[head]
        head += 1
        # Borders are never floor, so a step that wraps round a side finds nothing.
        for neighbour in (cell - 1, cell + 1, cell + width, cell - width):
            is_open = 0 <= neighbour < len(tile) and tile[neighbour] == FLOOR
            if is_open and neighbour != blocked and distance[neighbour] == UNREACHABLE:
                distance[neighbour], queue[tail] = distance[cell] + 1, neighbour
                tail += 1
    return distance


def distance_table(tile: Array, width: int) -> Array:
    """[target, cell]: the steps in an empty kitchen."""
    return np.stack([distances_to(tile, width, cell, NOTHING) for cell in range(len(tile))])


@compiled
def closer_moves(distance: Array, offset: Array, cell: int) -> tuple[int, int]:
    """A sideways and an upright move that shorten the way; 0 where there is none."""
    sideways = upright = 0
    for move in range(LEFT, UP + 1):
        if distance[cell + offset[move]] < distance[cell]:
            if abs(offset[move]) == 1:
                sideways = move
            else:
                upright = move
    return sideways, upright
