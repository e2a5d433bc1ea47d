"""What a first cook who knew the desired dish would do next: a teacher for training."""

import numpy as np

from environment.common.arrays import Array, Rows, compiled, inlined
from environment.overcooked.kitchen import FLOOR
from environment.overcooked.paths import UNREACHABLE, closer_moves
from environment.overcooked.rules import foods
from environment.overcooked.state import INTERACT, NOTHING, PLATE, WAIT, Layout, State


@compiled
def advise(layout: Layout, state: State, distance: Array, is_silent: Array, rows: Rows) -> Array:
    """For each row an action, or NOTHING.

    The teacher has no reason to look at the peer, so it would talk a learner out of looking. A row
    therefore `is_silent` until the cook has seen the other one's choice from the key point.
    """
    actions = np.full(len(rows), NOTHING)
    for i, row in enumerate(rows):
        here, dish = state.cook[row, 0], state.desire[row]
        if layout.key_point[here] and state.has_held[row, 1].any():
            is_silent[row] = False
        plated = foods(layout.kind, state.plated, row)
        if is_silent[row] or plated & ~dish or not _is_a_dish(layout, dish):
            continue
        if plated == dish:
            actions[i] = WAIT
            continue
        target = _next_target(layout, state, distance, row, dish & ~plated)
        if target == NOTHING or distance[target, here] == UNREACHABLE:
            continue
        sideways, upright = closer_moves(distance[target], layout.offset, here)
        if here + layout.offset[state.facing[row, 0]] == target:
            actions[i] = INTERACT
        elif _is_reached_sideways(layout, target):
            actions[i] = upright or sideways  # So that the last step is also the turn.
        else:
            actions[i] = sideways or upright
    return actions


def ways_to_look(layout: Layout, distance: Array) -> Array:
    """For each cell a step towards the key point, WAIT within it, or NOTHING if it has no way."""
    ways = np.full(len(layout.tile), NOTHING)
    is_floor = layout.tile == FLOOR
    steps = distance[layout.key_point & is_floor].min(0, initial=UNREACHABLE)
    for cell in np.flatnonzero(is_floor & (steps < UNREACHABLE)):
        ways[cell] = max(closer_moves(steps, layout.offset, cell))
    return ways


@inlined
def _is_a_dish(layout: Layout, wanted: int) -> bool:
    found = False
    for recipe in range(len(layout.recipes)):
        found |= layout.recipes[recipe, 0] | layout.recipes[recipe, 1] == wanted
    return found


@inlined
def _next_target(layout: Layout, state: State, distance: Array, row: int, missing: int) -> int:
    """The cell to work on; NOTHING while the cook is busy with a food that is not `missing`."""
    held, on_board = state.held[row, 0], state.lying[row, layout.board]
    in_work = held if held != NOTHING else on_board
    if in_work != NOTHING:
        if not missing >> layout.kind[in_work] & 1:
            return NOTHING
        if held != NOTHING and state.chopped[row, held]:
            return int(state.item_cell[row, PLATE])
        return layout.board if held == NOTHING or on_board == NOTHING else NOTHING
    target, shortest = NOTHING, UNREACHABLE
    for item in range(1, len(layout.kind)):
        cell = int(state.item_cell[row, item])
        if missing >> layout.kind[item] & 1 and state.lying[row, cell] == item:
            way = distance[cell, state.cook[row, 0]]
            # What the other cook hands over is far from the board, and comes late.
            way += len(layout.tile) * (layout.room[cell] != layout.room[layout.board])
            if way < shortest:
                target, shortest = cell, way
    return target


@inlined
def _is_reached_sideways(layout: Layout, cell: int) -> bool:
    after = min(cell + 1, len(layout.tile) - 1)
    return bool(layout.tile[cell - 1] == FLOOR or layout.tile[after] == FLOOR)
