"""The moves, rewards and observations of level-based foraging, compiled."""

import numpy as np

from environment.common.arrays import Array, Rows, compiled, inlined
from environment.foraging.state import LEVEL, LOAD, MOVES, Rules, State, X, Y, any_within, distance


@compiled
def step(rules: Rules, state: State, rows: Rows, actions: Array) -> tuple[Array, Array, Array]:
    """For actions [players, rows]: rewards [rows, players], then success and timeout flags."""
    players, foods, total_level, time = state.players, state.foods, state.total_level, state.time
    seats = players.shape[1]
    rewards = np.zeros((len(rows), seats))
    all_eaten, timed_out = np.empty((2, len(rows)), np.bool_)
    wanted = np.empty((seats, 2), np.int64)
    for i, row in enumerate(rows):
        for seat in range(seats):
            y = players[row, seat, Y] + MOVES[actions[seat, i], Y]
            x = players[row, seat, X] + MOVES[actions[seat, i], X]
            blocked = (min(y, x) < 0) | (max(y, x) >= rules.size) | any_within(foods, row, y, x, 0)
            if blocked | (rules.jumanji & any_within(players, row, y, x, 0)):
                y, x = players[row, seat, Y], players[row, seat, X]
            wanted[seat, Y], wanted[seat, X] = y, x
        # Only wishes are compared. So in lbforaging a player can follow one that is then
        # stopped by a third, and the two share a cell.
        for seat in range(seats):
            y, x, claims = wanted[seat, Y], wanted[seat, X], 0
            for other in range(seats):
                claims += (wanted[other, Y] == y) & (wanted[other, X] == x)
            if claims == 1:
                players[row, seat, Y], players[row, seat, X] = y, x

        left = 0
        for food in range(foods.shape[1]):
            y, x, level = foods[row, food, Y], foods[row, food, X], foods[row, food, LEVEL]
            lifted = 0
            for seat in range(seats):
                lifted += _lift(players, row, seat, actions[seat, i], y, x)
            if 0 < level <= lifted:
                for seat in range(seats):
                    own = _lift(players, row, seat, actions[seat, i], y, x)
                    rewards[i, seat] += own * level / (lifted * total_level[row])
                foods[row, food, LEVEL] = 0
            left += foods[row, food, LEVEL]
        if rules.shared_reward:
            rewards[i] = rewards[i].mean()
        time[row] += 1
        all_eaten[i], timed_out[i] = left == 0, left > 0 and time[row] >= rules.horizon
    return rewards, all_eaten, timed_out


@compiled
def observe(rules: Rules, state: State, rows: Rows, seat: int, sight: int) -> Array:
    """[rows, 3 * (foods + players)]: (y, x, level) of the foods, the seat and the other players."""
    players, foods = state.players, state.foods
    slots, seats = foods.shape[1], players.shape[1]
    obs = np.empty((len(rows), slots + seats, 3), np.float32)
    for i, row in enumerate(rows):
        for slot in range(slots + seats):
            obs[i, slot, Y], obs[i, slot, X], obs[i, slot, LEVEL] = -1, -1, 0
        own_y, own_x = players[row, seat, Y], players[row, seat, X]
        top, left = max(own_y - sight, 0), max(own_x - sight, 0)
        bottom, right = own_y + sight, own_x + sight
        slot = 0
        for food in range(slots):
            y, x, level = foods[row, food, Y], foods[row, food, X], foods[row, food, LEVEL]
            is_seen = level > 0 and top <= y <= bottom and left <= x <= right
            if is_seen:
                obs[i, slot, Y], obs[i, slot, X], obs[i, slot, LEVEL] = y - top, x - left, level
            slot += is_seen or rules.jumanji
        if not rules.jumanji:
            # For players, lbforaging shifts the window at the top and left edges instead of
            # cutting it, so from there they show beyond the sight.
            bottom, right = top + 2 * sight, left + 2 * sight
        slot = slots
        for rank in range(seats):
            other = seat if rank == 0 else rank - (rank <= seat)
            y, x, level = players[row, other, Y], players[row, other, X], players[row, other, LEVEL]
            is_seen = top <= y <= bottom and left <= x <= right
            if is_seen:
                obs[i, slot, Y], obs[i, slot, X], obs[i, slot, LEVEL] = y - top, x - left, level
            slot += is_seen or rules.jumanji
    return obs.reshape(len(rows), 3 * (slots + seats))


@inlined
def _lift(players: Array, row: int, seat: int, action: int, y: int, x: int) -> int:
    """The player's level if it loads beside this cell, and otherwise 0."""
    return players[row, seat, LEVEL] * (
        (action == LOAD) & (distance(players, row, seat, y, x) == 1)
    )
