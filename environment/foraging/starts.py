"""How an episode of foraging starts: drawn, or from a given state."""

from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled, inlined
from environment.common.errors import UserError
from environment.foraging.state import LEVEL, Rules, State, X, Y, any_within

_FOOD_DRAWS = 1000
"""After so many draws, lbforaging leaves out the foods that have found no room."""
_LIFTERS = 3
"""No food needs more players than this."""


@compiled
def reset(rules: Rules, state: State, rows: Rows) -> None:
    players, foods, streams = state.players, state.foods, state.streams
    for row in rows:
        players[row], foods[row] = 0, 0
        if rules.jumanji:
            count = _place_foods(rules, players, foods, streams, row)
            _place_players(rules, players, foods, streams, row)
        else:
            _place_players(rules, players, foods, streams, row)
            count = _place_foods(rules, players, foods, streams, row)
        _draw_food_levels(rules, players, foods, streams, row, count)
        _begin(rules, state, row)


def start_from(rules: Rules, state: State, row: int, given: Any) -> None:
    """`given` has `players` and `foods`, both lists of [row, column, level]."""
    seats, slots = state.players.shape[1], state.foods.shape[1]
    players = _read(given, "players", seats, seats, 0, rules.size - 1, rules.max_player_level)
    foods = _read(given, "foods", 1, slots, 1, rules.size - 2, max_food_level(rules, seats))
    cells = np.vstack([players, foods])[:, :LEVEL]
    if len(np.unique(cells, axis=0)) < len(cells):
        raise UserError("The state has two things on one cell.")
    apart = np.abs(foods[:, None, :LEVEL] - foods[:, :LEVEL]).sum(-1)
    if ((apart > 0) & (apart <= _clearance(rules))).any():
        raise UserError(f"The state's foods must be {_clearance(rules) + 1} steps apart or more.")
    state.players[row], state.foods[row] = players, 0
    state.foods[row, : len(foods)] = foods
    _begin(rules, state, row)


def max_food_level(rules: Rules, players: int) -> int:
    return min(players, _LIFTERS) * rules.max_player_level


def _read(given: Any, key: str, fewest: int, most: int, low: int, high: int, level: int) -> Array:
    try:
        things = np.array(given[key], float)
    except (KeyError, IndexError, OverflowError, TypeError, ValueError):
        things = np.zeros(0)
    if not (
        things.shape[1:] == (3,)
        and fewest <= len(things) <= most
        and ((things >= (low, low, 1)) & (things <= (high, high, level))).all()
        and (things == things.round()).all()
    ):
        count = most if fewest == most else f"{fewest} to {most}"
        raise UserError(
            f"The state needs `{key}`: {count} of [row, column, level] in whole numbers, with "
            f"rows and columns from {low} to {high} and levels from 1 to {level}."
        )
    return things.astype(np.int64)


@inlined
def _clearance(rules: Rules) -> int:
    """No two foods lie within so many steps."""
    return 1 if rules.jumanji else 2


@compiled
def _place_players(rules: Rules, players: Array, foods: Array, streams: Array, row: int) -> None:
    # Jumanji keeps players off every row whose number is a food's row or a food's column.
    closed_rows = 0
    for food in range(foods.shape[1] if rules.jumanji else 0):
        closed_rows |= 1 << foods[row, food, Y] | 1 << foods[row, food, X]
    placed = 0
    while placed < players.shape[1]:
        y, x = below(streams, row, rules.size), below(streams, row, rules.size)
        if not (closed_rows >> y & 1 or any_within(players, row, y, x, 0)):
            players[row, placed, Y], players[row, placed, X] = y, x
            players[row, placed, LEVEL] = 1 + below(streams, row, rules.max_player_level)
            placed += 1


@compiled
def _place_foods(rules: Rules, players: Array, foods: Array, streams: Array, row: int) -> int:
    """Place foods of level 1 off the border, and say how many found room."""
    placed = draws = 0
    while placed < foods.shape[1] and (rules.jumanji or draws < _FOOD_DRAWS):
        draws += 1
        y, x = 1 + below(streams, row, rules.size - 2), 1 + below(streams, row, rules.size - 2)
        if not (
            any_within(foods, row, y, x, _clearance(rules)) | any_within(players, row, y, x, 0)
        ):
            foods[row, placed, Y], foods[row, placed, X], foods[row, placed, LEVEL] = y, x, 1
            placed += 1
    return placed


@compiled
def _draw_food_levels(
    rules: Rules, players: Array, foods: Array, streams: Array, row: int, count: int
) -> None:
    levels = players[row, :, LEVEL]
    limit = levels.sum() if len(levels) <= _LIFTERS else np.sort(levels)[:_LIFTERS].sum()
    for food in range(count):
        foods[row, food, LEVEL] = limit if rules.coop else 1 + below(streams, row, limit)
    if rules.solo_foods:
        for food in range(count):
            # Shuffled as they are dealt, so that a food's place in the list tells nothing.
            level = levels[food] if food < len(levels) else limit
            other = below(streams, row, food + 1)
            foods[row, food, LEVEL] = foods[row, other, LEVEL]
            foods[row, other, LEVEL] = level


@inlined
def _begin(rules: Rules, state: State, row: int) -> None:
    foods = state.foods
    state.time[row], state.total_level[row] = 0, foods[row, :, LEVEL].sum()
    if rules.jumanji:
        return
    # Foods never move, so sorting them now keeps every observation in reading order.
    for last in range(1, np.count_nonzero(foods[row, :, LEVEL])):
        for food in range(last, 0, -1):
            dy = foods[row, food, Y] - foods[row, food - 1, Y]
            if dy * rules.size + foods[row, food, X] >= foods[row, food - 1, X]:
                break
            for entry in range(3):
                moved = foods[row, food, entry]
                foods[row, food, entry] = foods[row, food - 1, entry]
                foods[row, food - 1, entry] = moved
