"""The scripted cook: it chooses a cell to work on by its convention, walks there and interacts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled, uniform
from environment.overcooked_ai.errands import FAVOURITES, ROLES, Convention, choose_errand
from environment.overcooked_ai.state import (
    DIRECTIONS,
    FAR,
    FLOOR,
    INTERACT,
    NOTHING,
    WAIT,
    Kitchen,
    State,
)
from environment.pools.peers import Peer

WAYS = {"shortest": 0, "clockwise": 1, "anticlockwise": -1}
_WRONG_WAY, _PAST_PARTNER = 4, 9
"""What a move costs beyond the usual 1."""
_WANDERING = 0.4


class Gait(NamedTuple):
    """How each variant walks."""

    tolls: Array
    """[variants, poses]: the cost of the move from a cell in a direction."""
    pauses: Array
    yields: Array


class Memory(NamedTuple):
    """What a cook remembers, with one entry for each environment."""

    passing: Array
    """Whether what it carries is meant for a counter."""
    heading: Array
    """The cell that its last move should have led to, or -1."""


class Cook(Peer):
    """Parameters: `role`, one of `ROLES`; `passes`, the probability that it leaves an onion or a
    dish on a counter for its partner; `way`, one of `WAYS`; `favourite`, which of several pots or
    counters it takes; `eager`, whether it fetches a dish before the soup is ready; `pauses`, the
    probability of waiting a step; `yields`, that of stepping aside after a collision."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)

        def each(name: str, choices: Sequence[str] | None = None) -> Array:
            values = [variant[name] for variant in variants]
            return np.array([choices.index(v) for v in values] if choices else values)

        self.convention = Convention(
            each("role", ROLES), each("favourite", FAVOURITES), each("eager").astype(bool)
        )
        tolls = 1 + _WRONG_WAY * (np.outer(list(WAYS.values()), _rotation(game.kitchen)) < 0)
        self.gait = Gait(
            tolls[each("way", list(WAYS))],
            each("pauses").astype(float),
            each("yields").astype(float),
        )
        self.passes = each("passes").astype(float)
        self.memory = Memory(np.zeros(game.num_envs, bool), np.full(game.num_envs, -1))

    def act(self, rows: Rows) -> Array:
        game = self.game
        traits = self.convention, self.gait, self.passes, self.variant
        return _act(game.kitchen, game.state, *traits, self.memory, self.streams, rows, self.seat)

    def reset(self, rows: Rows) -> None:
        self.memory.heading[rows] = -1

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | self.memory._asdict()


def _rotation(kitchen: Kitchen) -> Array:
    """[poses]: above 0 for a move that goes clockwise round the middle of the floor."""
    places = np.stack(np.divmod(np.arange(len(kitchen.tile)), kitchen.height), 1)
    x, y = (places - places[kitchen.tile == FLOOR].mean(0)).T
    dx, dy = np.array(DIRECTIONS).T
    return np.asarray((np.outer(x, dy) - np.outer(y, dx)).ravel().round(6))


@compiled
def _act(
    kitchen: Kitchen,
    state: State,
    convention: Convention,
    gait: Gait,
    passes: Array,
    variants: Array,
    memory: Memory,
    streams: Array,
    rows: Rows,
    seat: int,
) -> Array:
    tile, ahead, (passing, heading) = kitchen.tile, kitchen.ahead, memory
    actions, scratch = np.empty(len(rows), np.int64), np.empty((3, len(tile)), np.int64)
    for i, row in enumerate(rows):
        cook, variant = seat ^ state.swapped[row], variants[row]
        here, partner = state.cell[row, cook], state.cell[row, 1 - cook]
        if state.held[row, cook] == NOTHING:
            passing[row] = uniform(streams, row) < passes[variant]
        target = choose_errand(kitchen, state, row, cook, convention, variant, passing[row])
        has_collided = heading[row] >= 0 and heading[row] != here
        steps_aside = gait.yields[variant] if has_collided else _WANDERING * (target < 0)
        action = WAIT
        if uniform(streams, row) < steps_aside:
            # Standing still counts as a way out too, or two who yield would dance for ever.
            options = 1
            for move in range(4):
                to = here + ahead[move]
                if tile[to] == FLOOR and to != partner and to != heading[row]:
                    options += 1
                    action = move if below(streams, row, options) == 0 else action
        elif target >= 0 and uniform(streams, row) >= gait.pauses[variant]:
            if here + ahead[state.facing[row, cook]] == target:
                action = INTERACT
            else:
                action = _first_move(
                    tile, ahead, gait.tolls[variant], scratch, here, partner, target
                )
        walks = action < WAIT and tile[here + ahead[action]] == FLOOR
        actions[i], heading[row] = action, here + ahead[action] if walks else -1
    return actions


@compiled
def _first_move(
    tile: Array, ahead: Array, tolls: Array, scratch: Array, here: int, partner: int, target: int
) -> int:
    """Of the cheapest way to face the target, by Dijkstra's search."""
    paid, first, frontier = scratch[0], scratch[1], scratch[2]
    paid.fill(FAR)
    paid[here], frontier[0], size = 0, here, 1
    while size:
        best = 0
        for place in range(1, size):
            best = place if paid[frontier[place]] < paid[frontier[best]] else best
        cell, size = frontier[best], size - 1
        frontier[best] = frontier[size]
        for move in range(4):
            to, opening = cell + ahead[move], move if cell == here else first[cell]
            if to == target:
                return opening
            total = paid[cell] + tolls[4 * cell + move] + _PAST_PARTNER * (to == partner)
            if tile[to] == FLOOR and total < paid[to]:
                if paid[to] == FAR:
                    frontier[size], size = to, size + 1
                paid[to], first[to] = total, opening
    return WAIT
