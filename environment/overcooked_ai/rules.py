"""One step of classic Overcooked, compiled."""

import numpy as np

from environment.common.arrays import Array, Rows, compiled
from environment.overcooked_ai.state import (
    COOK_TIME,
    COUNTER,
    DISH,
    DISHES,
    FLOOR,
    FULL,
    HATCH,
    INTERACT,
    NOTHING,
    ONION,
    ONIONS,
    POT,
    SOUP,
    UNLIT,
    UP,
    WAIT,
    Kitchen,
    State,
)

PRICE = 20
SIGNALS = ("shaping", "onion_taken", "potted", "dish_taken", "soup_taken", "delivery", "waiting")
_SHAPING, _ONION_TAKEN, _POTTED, _DISH_TAKEN, _SOUP_TAKEN, _DELIVERY, _WAITING = range(7)
_FOR_POTTING, _FOR_DISH, _FOR_SOUP = 3, 3, 5


def reset(kitchen: Kitchen, state: State, rows: Rows) -> None:
    state.cell[rows], state.facing[rows], state.held[rows] = kitchen.starts, UP, NOTHING
    state.contents[rows], state.clock[rows], state.time[rows] = NOTHING, UNLIT, 0


@compiled
def step(
    kitchen: Kitchen,
    state: State,
    rows: Rows,
    actions: Array,
    lights_itself: bool,
    horizon: int,
) -> tuple[Array, Array, Array]:
    """For actions [seats, rows]: rewards [rows, seats], `SIGNALS` [signals, rows, seats], and
    whether the time is up."""
    tile, ahead, pots, counters = kitchen.tile, kitchen.ahead, kitchen.pots, kitchen.counters
    cell, facing, held, contents, clock, time, swapped = state
    rewards = np.zeros((len(rows), 2), np.float32)
    signals = np.zeros((_WAITING + 1, len(rows), 2), np.float32)
    is_over = np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        pots_in_use = 0
        for pot in pots:
            pots_in_use += (0 < contents[row, pot] < FULL) | (clock[row, pot] != UNLIT)

        for cook in range(2):
            seat = cook ^ swapped[row]
            signals[_WAITING, i, seat] = actions[seat, i] == WAIT
            if actions[seat, i] != INTERACT:
                continue
            at, hand = cell[row, cook] + ahead[facing[row, cook]], held[row, cook]
            kind, there = tile[at], contents[row, at]
            if kind == COUNTER and (hand == NOTHING) != (there == NOTHING):
                held[row, cook], contents[row, at] = there, hand
                clock[row, at] = 2 * time[row] + cook
            elif kind == ONIONS and hand == NOTHING:
                held[row, cook], signals[_ONION_TAKEN, i, seat] = ONION, 1
            elif kind == DISHES and hand == NOTHING:
                is_useful = int(held[row, 1 - cook] == DISH) < pots_in_use
                for counter in counters:
                    is_useful &= contents[row, counter] != DISH
                held[row, cook], signals[_DISH_TAKEN, i, seat] = DISH, 1
                signals[_SHAPING, i, seat] = _FOR_DISH * is_useful
            elif kind == POT and clock[row, at] == UNLIT:
                if hand == ONION and there < FULL:
                    held[row, cook], contents[row, at] = NOTHING, there + 1
                    signals[_POTTED, i, seat], signals[_SHAPING, i, seat] = 1, _FOR_POTTING
                elif hand == NOTHING and there > 0 and not lights_itself:
                    clock[row, at] = 0
            elif kind == POT and hand == DISH and clock[row, at] == COOK_TIME:
                held[row, cook], contents[row, at], clock[row, at] = DISH + there, 0, UNLIT
                signals[_SOUP_TAKEN, i, seat], signals[_SHAPING, i, seat] = 1, _FOR_SOUP
            elif kind == HATCH and hand > DISH:
                held[row, cook] = NOTHING
                if hand == SOUP:
                    signals[_DELIVERY, i, seat] = 1
                    rewards[i, 0] += PRICE
                    rewards[i, 1] += PRICE

        first, second = cell[row, 0], cell[row, 1]
        for cook in range(2):
            move = actions[cook ^ swapped[row], i]
            if move < WAIT:
                facing[row, cook] = move
                cell[row, cook] += ahead[move] * (tile[cell[row, cook] + ahead[move]] == FLOOR)
        if cell[row, 0] == cell[row, 1] or (cell[row, 0] == second and cell[row, 1] == first):
            cell[row, 0], cell[row, 1] = first, second

        for pot in pots:
            if lights_itself and contents[row, pot] == FULL and clock[row, pot] == UNLIT:
                clock[row, pot] = 0
            clock[row, pot] += UNLIT < clock[row, pot] < COOK_TIME
        time[row] += 1
        is_over[i] = time[row] >= horizon
    return rewards, signals, is_over
