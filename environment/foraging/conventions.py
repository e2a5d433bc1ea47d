"""The ways in which scripted foragers rank foods: each is a weighted sum of a food's features."""

from collections.abc import Mapping

import numpy as np

from environment.common.arrays import Array, inlined
from environment.foraging.state import LEVEL, X, Y, distance

TO_PEERS, TO_EGO, TO_MIDPOINT, TO_CENTRE, ROW, COLUMN, DIAGONAL, ANTIDIAGONAL, FOOD_LEVEL = range(9)
MOVING_FEATURES = (TO_PEERS, TO_EGO, TO_MIDPOINT)
"""Those that change as the players walk."""

RANKINGS: dict[str, tuple[int, int]] = {
    name: (feature, sign)
    for feature, names in {
        TO_PEERS: ("nearest", "farthest"),
        TO_EGO: ("near ego", "far from ego"),
        TO_MIDPOINT: ("near midpoint", "far from midpoint"),
        TO_CENTRE: ("central", "outermost"),
        ROW: ("top", "bottom"),
        COLUMN: ("left", "right"),
        DIAGONAL: ("top left", "bottom right"),
        ANTIDIAGONAL: ("top right", "bottom left"),
        FOOD_LEVEL: ("lowest level", "highest level"),
    }.items()
    for name, sign in zip(names, (1, -1), strict=True)
}
"""Each ranking's feature, and 1 if it wants that small or -1 if large."""

TIE_BREAK = 1e-4
"""A weight so small that its ranking only settles ties."""
_READING_ORDER = 1e-9


def feature_weights(prefers: Mapping[str, float]) -> Array:
    """[features], from the weights of some of the `RANKINGS`."""
    weights = np.zeros(FOOD_LEVEL + 1)
    for name, weight in prefers.items():
        feature, sign = RANKINGS[name]
        weights[feature] += sign * weight
    return weights


@inlined
def favourite(
    players: Array, foods: Array, row: int, size: int, weights: Array, variant: int, given_up: int
) -> int:
    """The food with the lowest weighted sum, among equals the first in reading order, or -1.

    `weights` is [variants, features], and `given_up` has a bit for each food to pass over.
    """
    # Several peers all measure from their mean position, so that they agree on a food.
    peers_y = peers_x = 0.0
    for seat in range(1, players.shape[1]):
        peers_y += players[row, seat, Y] / (players.shape[1] - 1)
        peers_x += players[row, seat, X] / (players.shape[1] - 1)
    mid_y, mid_x = (peers_y + players[row, 0, Y]) / 2, (peers_x + players[row, 0, X]) / 2
    centre = (size - 1) / 2
    best, lowest = -1, np.inf
    for food in range(foods.shape[1]):
        y, x, level = foods[row, food, Y], foods[row, food, X], foods[row, food, LEVEL]
        cost = (
            weights[variant, TO_PEERS] * (abs(y - peers_y) + abs(x - peers_x))
            + weights[variant, TO_EGO] * distance(players, row, 0, y, x)
            + weights[variant, TO_MIDPOINT] * (abs(y - mid_y) + abs(x - mid_x))
            + weights[variant, TO_CENTRE] * (abs(y - centre) + abs(x - centre))
            + weights[variant, ROW] * y
            + weights[variant, COLUMN] * x
            + weights[variant, DIAGONAL] * (y + x)
            + weights[variant, ANTIDIAGONAL] * (y - x)
            + weights[variant, FOOD_LEVEL] * level
            + _READING_ORDER * (y * size + x)
        )
        if level > 0 and not given_up >> food & 1 and cost < lowest:
            best, lowest = food, cost
    return best
