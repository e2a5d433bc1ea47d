"""What a cook sees: a vector, with or without flags for what is in sight, or a grid."""

import numpy as np

from environment.common.arrays import Array, Rows, compiled, inlined
from environment.overcooked.kitchen import FLOOR
from environment.overcooked.state import DOWN, LEFT, NOTHING, PLATE_KIND, RIGHT, UP, Layout, State

# Where each kind (onion, tomato, lettuce, carrot, potato, broccoli, plate) goes in each block.
_HELD_SLOT = (2, 0, 1, 4, 5, 6, 3)
_CHOPPED_SLOT = (2, 0, 1, 3, 4, 5, 0)
_FACED_SLOT = (5, 3, 4, 9, 10, 11, 6)
_HELD, _HELD_CHOPPED, _FACED, _FACED_CHOPPED, _SURROUNDINGS_SIZE = 4, 11, 17, 29, 35

_TILE_CHANNEL, _COOK_CHANNEL, _KIND_CHANNEL, _CHOPPED_CHANNEL, GRID_CHANNELS = 0, 4, 12, 19, 25


def vector_size(layout: Layout, flags: bool) -> int:
    items = len(layout.kind)
    cells, facings, chopped = (4 + items) * (2 + flags), 2 * (4 + flags), (items - 1) * (1 + flags)
    return cells + facings + chopped + _SURROUNDINGS_SIZE


@compiled
def vector(layout: Layout, state: State, rows: Rows, cook: int, flags: bool, size: int) -> Array:
    obs = np.zeros((len(rows), size), np.float32)
    items, flag = len(layout.kind), int(flags)
    cells = np.arange(len(layout.tile))
    x, y = cells % layout.width / layout.width, cells // layout.width / layout.height
    for i, row in enumerate(rows):
        here = state.cook[row, cook]
        room = layout.room[here]
        # An entry's flag is written first, so that without flags the value takes its place.
        obs[i, 1 + flag] = 1
        obs[i, 0], obs[i, 1] = x[here], y[here]
        at = 2 + flag
        landmarks = (np.int64(state.cook[row, 1 - cook]), layout.board, layout.delivery)
        for thing in range(3 + items):
            cell = landmarks[thing] if thing < 3 else state.item_cell[row, thing - 3]
            if layout.room[cell] == room:
                obs[i, at + 1 + flag] = 1
                obs[i, at], obs[i, at + 1] = x[cell] - x[here], y[cell] - y[here]
            at += 2 + flag
        for who in (cook, 1 - cook):
            if layout.room[state.cook[row, who]] == room:
                obs[i, at + 3 + flag] = flag
                obs[i, at + state.facing[row, who] - LEFT] = 1
            at += 4 + flag
        for item in range(1, items):
            if layout.room[state.item_cell[row, item]] == room:
                obs[i, at + flag] = 1
                obs[i, at] = state.chopped[row, item]
            at += 1 + flag
        _surroundings(layout, state, row, cook, obs, i, at)
    return obs


@inlined
def _surroundings(
    layout: Layout, state: State, row: int, cook: int, obs: Array, i: int, at: int
) -> None:
    """The neighbouring counters, what is held and what is faced."""
    here = state.cook[row, cook]
    for slot, direction in enumerate((RIGHT, DOWN, LEFT, UP)):
        obs[i, at + slot] = layout.tile[here + layout.offset[direction]] != FLOOR
    faced = here + layout.offset[state.facing[row, cook]]
    if layout.tile[faced] != FLOOR:
        obs[i, at + _FACED + layout.tile[faced] - 1] = 1
    for item in range(len(layout.kind)):
        kind, cell, chopped = (
            layout.kind[item],
            state.item_cell[row, item],
            state.chopped[row, item],
        )
        if cell == here:
            obs[i, at + _HELD + _HELD_SLOT[kind]] = 1
            if chopped:
                obs[i, at + _HELD_CHOPPED + _CHOPPED_SLOT[kind]] = 1
        elif cell == faced and state.lying[row, faced] != NOTHING:
            obs[i, at + _FACED + _FACED_SLOT[kind]] = 1
            if chopped:
                obs[i, at + _FACED_CHOPPED + _CHOPPED_SLOT[kind]] = 1


@compiled
def grid(layout: Layout, state: State, rows: Rows, cook: int) -> Array:
    """Channels: in sight, three tiles, each cook's four facings, seven kinds, six chopped foods."""
    obs = np.zeros((len(rows), GRID_CHANNELS, len(layout.tile)), np.float32)
    for i, row in enumerate(rows):
        room = layout.room[state.cook[row, cook]]
        for cell in range(len(layout.tile)):
            if layout.room[cell] == room:
                obs[i, _TILE_CHANNEL, cell] = obs[i, _TILE_CHANNEL + layout.tile[cell], cell] = 1
        for order, who in enumerate((cook, 1 - cook)):
            cell = state.cook[row, who]
            if layout.room[cell] == room:
                obs[i, _COOK_CHANNEL + 4 * order + state.facing[row, who] - LEFT, cell] = 1
        for item, kind in enumerate(layout.kind):
            cell = state.item_cell[row, item]
            if layout.room[cell] == room:
                obs[i, _KIND_CHANNEL + kind, cell] = 1
                if kind != PLATE_KIND and state.chopped[row, item]:
                    obs[i, _CHOPPED_CHANNEL + kind, cell] = 1
    return obs.reshape(len(rows), -1)
