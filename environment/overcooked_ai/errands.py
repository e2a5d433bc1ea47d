"""Which cell a scripted cook works on next."""

from typing import NamedTuple

from environment.common.arrays import Array, compiled
from environment.overcooked_ai.state import (
    COOK_TIME,
    DISH,
    DISHES,
    FAR,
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

ROLES = ("independent", "onion", "plate")
_ONION_COOK, _PLATE_COOK = 1, 2
FAVOURITES = ("nearest", "first", "last")
"""Among pots or counters that serve equally well; first and last are in reading order."""
_NEAREST, _FIRST = 0, 1
_MOST_PASSED = 2
_MAJOR = 4 * FAR
"""A weight that no favourite outweighs."""


class Convention(NamedTuple):
    """The parameters of each variant that decide its errands."""

    role: Array
    favourite: Array
    eager: Array


@compiled
def choose_errand(
    kitchen: Kitchen,
    state: State,
    row: int,
    cook: int,
    convention: Convention,
    variant: int,
    passing: bool,
) -> int:
    """The cell to interact with, or -1 with nothing to do.

    A cook leaves its role for the work that its partner's room does not allow, and hands over
    what it cannot use in its own.
    """
    pots, counters, cost, nearest = kitchen.pots, kitchen.counters, kitchen.cost, kitchen.nearest
    contents, clock = state.contents, state.clock
    pose = 4 * state.cell[row, cook] + state.facing[row, cook]
    theirs = 4 * state.cell[row, 1 - cook] + state.facing[row, 1 - cook]
    hand, their_hand = state.held[row, cook], state.held[row, 1 - cook]
    role, favourite = convention.role[variant], convention.favourite[variant]
    has_pot, has_hatch = nearest[pose, POT] >= 0, nearest[pose, HATCH] >= 0
    they_fill = min(nearest[theirs, POT], nearest[theirs, ONIONS]) >= 0
    they_serve = min(nearest[theirs, POT], nearest[theirs, DISHES], nearest[theirs, HATCH]) >= 0
    fills, serves = role != _PLATE_COOK or not they_fill, role != _ONION_COOK or not they_serve

    room, soups, to_light, to_fill, to_empty = 0, 0, -1, -1, -1
    fill_rank = empty_rank = FAR * _MAJOR
    for place, pot in enumerate(pots):
        onions, ticks, is_mine = contents[row, pot], clock[row, pot], cost[pose, pot] < FAR
        if has_pot and not is_mine:
            continue
        liking = _liking(favourite, place, cost[pose, pot])
        if ticks != UNLIT:
            soups += convention.eager[variant] or ticks == COOK_TIME
            rank = (COOK_TIME - ticks) * _MAJOR + liking
            if is_mine and rank < empty_rank:
                to_empty, empty_rank = pot, rank
        elif onions < FULL:
            room += FULL - onions
            # Only a cook without a favourite finishes whichever pot has been started.
            rank = (favourite == _NEAREST and onions == 0) * _MAJOR + liking
            if is_mine and rank < fill_rank:
                to_fill, fill_rank = pot, rank
        elif is_mine:
            to_light = pot

    onion, dish, soup, free = nearest[pose, ONIONS], nearest[pose, DISHES], -1, -1
    onions_passed, dishes_passed, free_rank = 0, 0, FAR * _MAJOR
    for place, counter in enumerate(counters):
        thing, moves = contents[row, counter], cost[pose, counter]
        if moves == FAR:
            continue
        is_shared = cost[theirs, counter] < FAR
        onions_passed += is_shared and thing == ONION
        dishes_passed += is_shared and thing == DISH
        # It would otherwise take back what it has just handed over.
        takes = has_pot and (clock[row, counter] % 2 != cook or not passing)
        if thing == NOTHING:
            rank = (not is_shared) * _MAJOR + _liking(favourite, place, moves)
            if has_pot and is_shared:
                rank = 2 * moves + cost[theirs, counter]
            if rank < free_rank:
                free, free_rank = counter, rank
        elif thing == ONION:
            if has_pot and (onion < 0 or (takes and moves <= cost[pose, onion])):
                onion = counter
        elif thing == DISH:
            if has_pot and (dish < 0 or (takes and moves <= cost[pose, dish])):
                dish = counter
        elif has_hatch and (soup < 0 or moves < cost[pose, soup]):
            soup = counter

    if hand > DISH:
        return nearest[pose, HATCH] if has_hatch else free
    if hand != NOTHING:
        passed = onions_passed if hand == ONION else dishes_passed
        hands_over = passing and (they_fill if hand == ONION else they_serve)
        if not has_pot or (hands_over and passed < _MOST_PASSED and free_rank < _MAJOR):
            return free
        pot = to_fill if hand == ONION else to_empty
        if pot >= 0:
            return pot
        # Its hands are needed for the other job, unless that is its partner's.
        is_needed = (serves and soups > (their_hand == DISH)) if hand == ONION else fills
        return free if is_needed or to_light >= 0 else -1
    if to_light >= 0:
        return to_light
    if serves and soup >= 0:
        return soup
    if not has_pot:
        if free_rank >= _MAJOR:
            return -1
        soups, room = soups - dishes_passed, min(room - onions_passed, _MOST_PASSED - onions_passed)
    if serves and dish >= 0 and soups > (their_hand == DISH):
        return dish
    if fills and (room > 0 or not serves):
        return onion
    return dish if not fills and convention.eager[variant] else -1


@compiled
def _liking(favourite: int, place: int, moves: int) -> int:
    """Lowest for the best liked."""
    return moves if favourite == _NEAREST else place if favourite == _FIRST else FAR - place
