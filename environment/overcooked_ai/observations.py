"""What a cook sees: the grid of 26 channels, or the 96 features. Both are the makers' own, so the
entries for tomatoes are there, and always 0."""

import numpy as np

from environment.common.arrays import Array, Rows, compiled
from environment.overcooked_ai.state import (
    COOK_TIME,
    COUNTER,
    DISH,
    DISHES,
    FAR,
    FLOOR,
    FULL,
    HATCH,
    NOTHING,
    ONION,
    ONIONS,
    POT,
    UNLIT,
    Kitchen,
    State,
)

CHANNELS, FEATURES = 26, 96

_FACING = 2
_TILE_CHANNELS = {POT: 10, COUNTER: 11, ONIONS: 12, DISHES: 14, HATCH: 15}
_UNLIT_ONIONS, _SOUP_ONIONS, _TICKS_LEFT, _READY, _DISH, _ONION, _HURRY = 16, 18, 20, 21, 22, 23, 25
_LAST_STEPS = 40

# Where the parts of one cook's features begin.
_HOLDS_ONION, _HOLDS_SOUP, _HOLDS_DISH = 4, 5, 6
_TO_ONION, _TO_DISH, _TO_SOUP, _SOUP_COUNT, _TO_HATCH, _TO_COUNTER = 8, 12, 14, 16, 18, 20
_POTS, _PER_POT, _WALLS, _PER_COOK = 22, 10, 42, 46


def backgrounds(kitchen: Kitchen) -> Array:
    """[2, cells * CHANNELS]: the grid of the empty kitchen, and the same in the last steps."""
    planes = np.zeros((2, len(kitchen.tile), CHANNELS), np.float32)
    for tile, channel in _TILE_CHANNELS.items():
        planes[:, kitchen.tile == tile, channel] = 1
    planes[1, :, _HURRY] = 1
    return planes.reshape(2, -1)


@compiled
def grid(
    kitchen: Kitchen, state: State, rows: Rows, seat: int, empty: Array, horizon: int
) -> Array:
    """[rows, width * height * CHANNELS], drawn on the `backgrounds`."""
    pots, counters = kitchen.pots, kitchen.counters
    cell, facing, held, contents, clock, time, swapped = state
    size = empty.shape[1]
    obs = np.empty((len(rows), size), np.float32)
    for i, row in enumerate(rows):
        hurry = int(horizon - time[row] < _LAST_STEPS)
        for entry in range(size):
            obs[i, entry] = empty[hurry, entry]
        for place in range(2 + len(counters)):
            if place < 2:
                cook = seat ^ swapped[row] ^ place
                at, thing = CHANNELS * cell[row, cook], held[row, cook]
                obs[i, at + place] = obs[i, at + _FACING + 4 * place + facing[row, cook]] = 1
            else:
                at, thing = CHANNELS * counters[place - 2], contents[row, counters[place - 2]]
            if thing > DISH:
                obs[i, at + _SOUP_ONIONS], obs[i, at + _READY] = thing - DISH, 1
            elif thing != NOTHING:
                obs[i, at + (_ONION if thing == ONION else _DISH)] = 1
        for pot in pots:
            at, ticks = CHANNELS * pot, clock[row, pot]
            if ticks == UNLIT:
                obs[i, at + _UNLIT_ONIONS] = contents[row, pot]
            else:
                obs[i, at + _SOUP_ONIONS] = contents[row, pot]
                obs[i, at + _TICKS_LEFT] = COOK_TIME - ticks
                obs[i, at + _READY] = ticks == COOK_TIME
    return obs


@compiled
def features(kitchen: Kitchen, state: State, rows: Rows, seat: int, sees_counters: bool) -> Array:
    """[rows, FEATURES]. Without `sees_counters`, no counter and nothing on one is ever nearest."""
    height, tile, ahead, _, pots, counters, cost, nearest = kitchen
    cell, facing, held, contents, clock, _, swapped = state
    obs = np.zeros((len(rows), FEATURES), np.float32)
    found, rank = np.empty((2, DISH + 3), np.int64)
    """The nearest cell for each of: a free counter, an onion, a dish, a soup and the hatch."""
    parts = (_TO_COUNTER, _TO_ONION, _TO_DISH, _TO_SOUP, _TO_HATCH)
    soup, hatch = DISH + 1, DISH + 2
    for i, row in enumerate(rows):
        for place in range(2):
            cook, at = seat ^ swapped[row] ^ place, _PER_COOK * place
            here, hand = cell[row, cook], held[row, cook]
            pose, x, y = 4 * here + facing[row, cook], here // height, here % height
            obs[i, at + facing[row, cook]] = 1

            found[NOTHING], found[soup], found[hatch] = -1, -1, nearest[pose, HATCH]
            found[ONION], found[DISH] = nearest[pose, ONIONS], nearest[pose, DISHES]
            for kind in range(hatch):
                rank[kind] = (FAR if found[kind] < 0 else cost[pose, found[kind]]) << 32
            for counter in counters[: len(counters) * sees_counters]:
                kind = min(contents[row, counter], soup)
                # Among equals a source wins, and then what was put down first.
                own = (cost[pose, counter] << 32) + (clock[row, counter] + 2) * (kind != NOTHING)
                if own < rank[kind]:
                    found[kind], rank[kind] = counter, own
            if found[soup] >= 0:
                obs[i, at + _SOUP_COUNT] = contents[row, found[soup]] - DISH
            if hand != NOTHING:
                found[min(hand, soup)] = here
                obs[i, at + _HOLDS_ONION], obs[i, at + _HOLDS_DISH] = hand == ONION, hand == DISH
            if hand > DISH:
                obs[i, at + _HOLDS_SOUP], obs[i, at + _SOUP_COUNT] = 1, hand - DISH
            for kind in range(len(parts)):
                if found[kind] >= 0:
                    obs[i, at + parts[kind]] = found[kind] // height - x
                    obs[i, at + parts[kind] + 1] = found[kind] % height - y

            first, second, lowest = nearest[pose, POT], -1, FAR
            for pot in pots:
                if pot != first and cost[pose, pot] < lowest:
                    second, lowest = pot, cost[pose, pot]
            for number, pot in enumerate((first, second)):
                if pot >= 0:
                    to, onions = at + _POTS + _PER_POT * number, contents[row, pot]
                    is_lit, left = clock[row, pot] != UNLIT, COOK_TIME - clock[row, pot]
                    obs[i, to], obs[i, to + 1] = 1, onions == 0
                    obs[i, to + 2] = is_lit | (onions == FULL)
                    obs[i, to + 3], obs[i, to + 4] = is_lit & (left > 0), left == 0
                    obs[i, to + 5], obs[i, to + 7] = onions, left * is_lit
                    obs[i, to + 8], obs[i, to + 9] = pot // height - x, pot % height - y
            for side in range(4):
                obs[i, at + _WALLS + side] = tile[here + ahead[side]] != FLOOR
            if place == 0:
                obs[i, -2], obs[i, -1] = x, y
            else:
                obs[i, -4], obs[i, -3] = x - obs[i, -2], y - obs[i, -1]
    return obs
