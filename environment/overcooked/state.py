"""A kitchen and its games in progress, as the arrays that compiled code works on.

A cell is the number `y * width + x`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array, random_streams
from environment.overcooked.kitchen import BOARD, DELIVERY, FOODS, Kitchen, Region

WAIT, LEFT, RIGHT, DOWN, UP, INTERACT = range(6)
KINDS = (*FOODS, "plate")
PLATE_KIND = len(FOODS)
ALL_FOODS = 2 ** len(FOODS) - 1
PLATE = 0
"""The plate's index among the items."""
NOTHING = -1
_LISTING_ORDER = ("plate", "lettuce", "tomato", "potato", "broccoli", "onion", "carrot")


class Layout(NamedTuple):
    """What never changes. Items are in the order in which observations list them."""

    width: int
    height: int
    board: int
    delivery: int
    horizon: int
    tile: Array
    room: Array
    key_point: Array
    offset: Array
    """For each action, the change of cell."""
    kind: Array
    placing_order: Array
    item_region: Array
    start_region: Array
    recipes: Array
    """Ordered pairs of food bits; both are the same in a recipe of one food."""
    rewards: Array
    """For a delivery, progress, novelty and a step."""


class State(NamedTuple):
    """What changes, with one row for each environment."""

    cook: Array
    facing: Array
    held: Array
    item_cell: Array
    chopped: Array
    plated: Array
    lying: Array
    """For each cell, the item that lies on it; for a plate with food, the plate."""
    has_held: Array
    """For each cook and item, a bit for each state in which the cook has held it."""
    time: Array
    desire: Array
    streams: Array


def food_bits(foods: Iterable[str]) -> int:
    return sum(1 << FOODS.index(food) for food in foods)


def build_layout(kitchen: Kitchen, fully_observed: bool) -> Layout:
    tiles = kitchen.tiles
    height, width = tiles.shape
    listed = np.argsort([_LISTING_ORDER.index(item.kind) for item in kitchen.items], kind="stable")
    items = [kitchen.items[index] for index in listed]
    rooms = (Region(),) if fully_observed else kitchen.rooms
    pairs = [(food_bits([dish[0]]), food_bits([dish[-1]])) for dish in kitchen.recipes]
    paid = kitchen.rewards
    return Layout(
        width=width,
        height=height,
        board=int(np.argmax(tiles == BOARD)),
        delivery=int(np.argmax(tiles == DELIVERY)),
        horizon=kitchen.horizon,
        tile=tiles.ravel(),
        room=np.argmax([room.cells(tiles).ravel() for room in rooms], axis=0),
        key_point=(kitchen.key_point or Region(x=[])).cells(tiles).ravel(),
        offset=np.array([0, -1, 1, width, -width, 0]),
        kind=np.array([KINDS.index(item.kind) for item in items]),
        placing_order=np.argsort(listed),
        item_region=_cell_lists([kitchen.item_cells(item) for item in items]),
        start_region=_cell_lists([kitchen.start_cells(cook) for cook in range(2)]),
        recipes=np.array(sorted({*pairs, *((second, first) for first, second in pairs)})),
        rewards=np.array([paid.delivery, paid.progress, paid.novelty, paid.step], np.float64),
    )


def new_state(layout: Layout, num_envs: int, seed: int) -> State:
    items = len(layout.kind)
    return State(
        cook=np.zeros((num_envs, 2), np.int16),
        facing=np.zeros((num_envs, 2), np.int8),
        held=np.zeros((num_envs, 2), np.int8),
        item_cell=np.zeros((num_envs, items), np.int16),
        chopped=np.zeros((num_envs, items), bool),
        plated=np.zeros((num_envs, items), bool),
        lying=np.zeros((num_envs, len(layout.tile)), np.int8),
        has_held=np.zeros((num_envs, 2, items), np.int64),
        time=np.zeros(num_envs, np.int64),
        desire=np.full(num_envs, ALL_FOODS, np.int64),
        streams=random_streams(seed, num_envs),
    )


def _cell_lists(regions: list[Array]) -> Array:
    """For each region its number of cells, then the cells."""
    lists = np.zeros((len(regions), 1 + max(region.sum() for region in regions)), np.int64)
    for row, region in zip(lists, regions, strict=True):
        cells = np.flatnonzero(region)
        row[: 1 + len(cells)] = len(cells), *cells
    return lists
