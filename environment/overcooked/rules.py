"""The rules of the kitchen, compiled."""

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled, inlined
from environment.overcooked.kitchen import FLOOR
from environment.overcooked.state import (
    INTERACT,
    LEFT,
    NOTHING,
    PLATE,
    WAIT,
    Layout,
    State,
)


@compiled
def reset(layout: Layout, state: State, rows: Rows) -> None:
    for row in rows:
        state.lying[row] = NOTHING
        state.facing[row] = LEFT
        state.held[row] = NOTHING
        state.chopped[row] = False
        state.plated[row] = False
        state.has_held[row] = 0
        state.time[row] = 0
        state.cook[row, 0] = _draw_cell(layout.start_region, 0, state.streams, row)
        state.cook[row, 1] = state.cook[row, 0]
        while state.cook[row, 1] == state.cook[row, 0]:
            state.cook[row, 1] = _draw_cell(layout.start_region, 1, state.streams, row)
        for item in layout.placing_order:
            cell = _draw_cell(layout.item_region, item, state.streams, row)
            while state.lying[row, cell] != NOTHING:
                cell = _draw_cell(layout.item_region, item, state.streams, row)
            state.item_cell[row, item] = cell
            state.lying[row, cell] = item


@compiled
def step(
    layout: Layout, state: State, rows: Rows, ego_actions: Array, peer_actions: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The cooks' rewards, the reward under the desire, success, timeout and key-point flags."""
    rewards = np.empty((len(rows), 2))
    desired = np.empty(len(rows))
    delivered = np.zeros(len(rows), np.bool_)
    timed_out = np.empty(len(rows), np.bool_)
    at_key_point = np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        reward = desired[i] = layout.rewards[3]
        interacts = ego_actions[i] == INTERACT or peer_actions[i] == INTERACT
        before = foods(layout.kind, state.chopped, row), foods(layout.kind, state.plated, row)
        vacated = state.cook[row, 0]
        for cook in range(2):
            action = ego_actions[i] if cook == 0 else peer_actions[i]
            if action == INTERACT:
                _interact(layout, state, row, cook)
            elif action != WAIT:
                state.facing[row, cook] = action
                cell = state.cook[row, cook] + layout.offset[action]
                is_free = cell != state.cook[row, 1 - cook] and cell != vacated
                if layout.tile[cell] == FLOOR and is_free:
                    state.cook[row, cook] = cell
            _carry(state, row, cook)
        if interacts:
            novelty, desired_novelty = _novelty(layout, state, row)
            gain, desired_gain, delivered[i] = _gain(layout, state, row, before[0], before[1])
            reward += novelty + gain
            desired[i] += desired_novelty + desired_gain
        rewards[i, 0] = rewards[i, 1] = reward
        state.time[row] += 1
        timed_out[i] = state.time[row] >= layout.horizon and not delivered[i]
        at_key_point[i] = layout.key_point[state.cook[row, 0]]
    return rewards, desired, delivered, timed_out, at_key_point


@compiled
def foods(kind: Array, flags: Array, row: int) -> int:
    """The bits of the foods whose flag is set."""
    bits = 0
    for item in range(1, len(kind)):
        bits |= int(flags[row, item]) << kind[item]
    return bits


@compiled
def _draw_cell(regions: Array, region: int, streams: Array, row: int) -> int:
    return int(regions[region, 1 + below(streams, row, regions[region, 0])])


@compiled
def _interact(layout: Layout, state: State, row: int, cook: int) -> None:
    cell = state.cook[row, cook] + layout.offset[state.facing[row, cook]]
    held, faced = state.held[row, cook], state.lying[row, cell]
    if layout.tile[cell] == FLOOR:
        return
    if held == NOTHING:
        if cell == layout.board and faced != NOTHING and not state.chopped[row, faced]:
            state.chopped[row, faced] = True
        else:
            state.held[row, cook], state.lying[row, cell] = faced, NOTHING
    elif faced == NOTHING:
        if held != PLATE or cell != layout.board:
            state.held[row, cook], state.lying[row, cell] = NOTHING, held
            state.item_cell[row, held] = cell
    elif held == PLATE or faced == PLATE:
        food = max(held, faced)
        is_new = not foods(layout.kind, state.plated, row) >> layout.kind[food] & 1
        if state.chopped[row, food] and is_new:
            state.plated[row, food] = True
            if held == PLATE:
                state.lying[row, cell] = NOTHING
            else:
                state.held[row, cook] = NOTHING


@inlined
def _carry(state: State, row: int, cook: int) -> None:
    if state.held[row, cook] != NOTHING:
        state.item_cell[row, state.held[row, cook]] = state.cook[row, cook]
    for item in range(1, state.plated.shape[1]):
        if state.plated[row, item]:
            state.item_cell[row, item] = state.item_cell[row, PLATE]


@compiled
def _novelty(layout: Layout, state: State, row: int) -> tuple[float, float]:
    novelty = desired = 0.0
    for cook in range(2):
        item = state.held[row, cook]
        if item == NOTHING:
            continue
        if item == PLATE:
            contents = form = foods(layout.kind, state.plated, row)
        else:
            contents, form = 1 << layout.kind[item], int(state.chopped[row, item])
        if not state.has_held[row, cook, item] >> form & 1:
            state.has_held[row, cook, item] |= 1 << form
            novelty += layout.rewards[2]
            if not contents & ~state.desire[row]:
                desired += layout.rewards[2]
    return novelty, desired


@compiled
def _gain(
    layout: Layout, state: State, row: int, was_chopped: int, was_plated: int
) -> tuple[float, float, bool]:
    chopped, plated = foods(layout.kind, state.chopped, row), foods(layout.kind, state.plated, row)
    best = desired = 0.0
    delivered = False
    for recipe in range(len(layout.recipes)):
        first, second = layout.recipes[recipe, 0], layout.recipes[recipe, 1]
        both = first | second
        if plated & ~both:
            continue
        rise = _progress(first, second, chopped, plated)
        rise -= _progress(first, second, was_chopped, was_plated)
        gain = layout.rewards[1] * rise
        if plated == both and state.lying[row, layout.delivery] == PLATE:
            gain, delivered = layout.rewards[0], True
        best = max(best, gain)
        if not both & ~state.desire[row]:
            desired = max(desired, gain)
    return best, desired, delivered


@compiled
def _progress(first: int, second: int, chopped: int, plated: int) -> int:
    facts = int(chopped & first != 0) + int(plated & first != 0)
    if second != first:
        facts += int(chopped & second != 0) + int(plated & first != 0 and plated & second != 0)
    return facts
