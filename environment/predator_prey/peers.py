"""The scripted predator and prey. Both see everything, and neither draws random numbers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, compiled
from environment.pools.peers import Peer
from environment.predator_prey.rules import DIRECTIONS, PREDATORS

WAYPOINTS = 0.8 * np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
PATHS = len(WAYPOINTS)
_LEGS = np.array([0, 1, 2, 1])
"""Path i visits waypoint i plus each of these, in a loop."""
_STRIDE = _ARRIVED = 0.1


class Chaser(Peer):
    """Parameter: `chases`, which of the prey it always runs at."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self.quarry = np.array([PREDATORS + variant["chases"] for variant in variants])

    def act(self, rows: Rows) -> Array:
        return _chase(self.game.state.position, self.quarry, self.variant, rows, self.seat)


class Patroller(Peer):
    """Parameter: `path`, the first of the three waypoints between which it walks."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        paths = [variant["path"] for variant in variants]
        self.routes = WAYPOINTS[np.add.outer(paths, _LEGS) % PATHS]
        self.leg = np.zeros(game.num_envs, np.int64)

    def act(self, rows: Rows) -> Array:
        position = self.game.state.position
        return _patrol(position, self.routes, self.variant, self.leg, rows, self.seat)

    def reset(self, rows: Rows) -> None:
        self.leg[rows] = 0

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"leg": self.leg}


@compiled
def _chase(position: Array, quarry: Array, variant: Array, rows: Rows, seat: int) -> Array:
    actions = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        prey = quarry[variant[row]]
        x, y = position[row, seat, 0], position[row, seat, 1]
        actions[i] = _steer(x, y, position[row, prey, 0], position[row, prey, 1])
    return actions


@compiled
def _patrol(
    position: Array, routes: Array, variant: Array, leg: Array, rows: Rows, seat: int
) -> Array:
    actions = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        x, y, route = position[row, seat, 0], position[row, seat, 1], routes[variant[row]]
        if _length(x - route[leg[row], 0], y - route[leg[row], 1]) < _ARRIVED:
            leg[row] = (leg[row] + 1) % len(route)
        actions[i] = _steer(x, y, route[leg[row], 0], route[leg[row], 1])
    return actions


@compiled
def _steer(x: float, y: float, target_x: float, target_y: float) -> int:
    """The way back into the field, or else the action whose stride ends nearest the target."""
    if max(abs(x), abs(y)) > 1:
        return 1 + int(x > 0) if abs(x) >= abs(y) else 3 + int(y > 0)
    best, nearest = 0, math.inf
    for action in range(len(DIRECTIONS)):
        end_x = min(max(x + _STRIDE * DIRECTIONS[action, 0], -1.0), 1.0)
        end_y = min(max(y + _STRIDE * DIRECTIONS[action, 1], -1.0), 1.0)
        distance = _length(end_x - target_x, end_y - target_y)
        if distance < nearest:
            best, nearest = action, distance
    return best


@compiled
def _length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)
