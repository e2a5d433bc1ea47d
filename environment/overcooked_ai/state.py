"""A layout as tables for compiled code, and the arrays that hold the game's state.

A cell is `x * height + y`, with y downwards, and a pose is `4 * cell + facing`.
"""

import functools
from collections import deque
from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array

UP, DOWN, RIGHT, LEFT, WAIT, INTERACT = range(6)
DIRECTIONS = ((0, -1), (0, 1), (1, 0), (-1, 0))
"""What each of the four moves adds to (x, y)."""
TILES = ".PXODS"
FLOOR, POT, COUNTER, ONIONS, DISHES, HATCH = range(6)
NOTHING, ONION, DISH = range(3)
"""Things to hold. A soup of n onions is `DISH + n`."""
FULL, COOK_TIME, UNLIT = 3, 20, -1
SOUP = DISH + FULL
FAR = 10_000
"""The cost of what cannot be reached."""


class Kitchen(NamedTuple):
    """What never changes. Lists of cells are in reading order, which settles ties."""

    height: int
    tile: Array
    """[cells]."""
    ahead: Array
    """[4]: what each move adds to a cell."""
    starts: Array
    pots: Array
    counters: Array
    cost: Array
    """[poses, cells]: the moves that it takes to face a cell, if the other cook is not there."""
    nearest: Array
    """[poses, tiles]: the cheapest cell of each kind to face, or -1."""


class State(NamedTuple):
    """What changes, with one row for each environment."""

    cell: Array
    """[envs, 2], by cook. So are the next two."""
    facing: Array
    held: Array
    contents: Array
    """[envs, cells]: the thing on a counter, or the number of onions in a pot."""
    clock: Array
    """[envs, cells]: a pot's ticks or `UNLIT`. For a counter, when its thing was put down."""
    time: Array
    swapped: Array
    """1 where seat 0 plays the second cook, and seat 1 the first."""


def new_state(kitchen: Kitchen, num_envs: int) -> State:
    cell, facing, held = np.zeros((3, num_envs, 2), np.int64)
    cell[:] = kitchen.starts
    contents, clock = np.zeros((2, num_envs, len(kitchen.tile)), np.int32)
    time, swapped = np.zeros((2, num_envs), np.int64)
    return State(cell, facing, held, contents, clock, time, swapped)


@functools.lru_cache(maxsize=64)
def build_kitchen(grid: str) -> Kitchen:
    """From a checked `Layout.grid`."""
    rows = grid.split()
    height, width = len(rows), len(rows[0])
    letters = [rows[y][x] for x in range(width) for y in range(height)]
    tile = np.array([max(TILES.find(letter), FLOOR) for letter in letters])
    ahead = np.array([dx * height + dy for dx, dy in DIRECTIONS])
    reading = np.arange(len(tile)).reshape(width, height).T.ravel()
    by_kind = [reading[tile[reading] == kind] for kind in range(len(TILES))]
    cost = _costs(tile.tolist(), ahead.tolist())
    nearest = np.full((len(cost), len(TILES)), -1)
    for kind, cells in enumerate(by_kind):
        if len(cells):
            own = cost[:, cells]
            nearest[:, kind] = np.where(own.min(1) < FAR, cells[own.argmin(1)], -1)
    starts = np.array([letters.index(cook) for cook in "12"])
    return Kitchen(height, tile, ahead, starts, by_kind[POT], by_kind[COUNTER], cost, nearest)


def _costs(tile: list[int], ahead: list[int]) -> Array:
    """A breadth-first search backwards from the poses that face each cell."""
    before: dict[int, list[int]] = {}
    goals: dict[int, list[int]] = {}
    for cell in (cell for cell, kind in enumerate(tile) if kind == FLOOR):
        for move, offset in enumerate(ahead):
            is_free = tile[cell + offset] == FLOOR
            after = 4 * (cell + offset * is_free) + move
            before.setdefault(after, []).extend(range(4 * cell, 4 * cell + 4))
            if not is_free:
                goals.setdefault(cell + offset, []).append(after)
    cost = np.full((4 * len(tile), len(tile)), FAR, np.int32)
    for target, poses in goals.items():
        moves, queue = dict.fromkeys(poses, 0), deque(poses)
        while queue:
            for earlier in before.get(pose := queue.popleft(), ()):
                if earlier not in moves:
                    moves[earlier] = moves[pose] + 1
                    queue.append(earlier)
        cost[list(moves), target] = list(moves.values())
    return cost
