"""The scripted cook, who fetches the foods that it likes and delivers only its own dish."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled, inlined, uniform
from environment.overcooked.kitchen import COUNTER
from environment.overcooked.paths import UNREACHABLE, closer_moves, distances_to
from environment.overcooked.rules import foods
from environment.overcooked.state import INTERACT, NOTHING, PLATE, WAIT, Layout, State, food_bits
from environment.pools.peers import Peer


class Habits(NamedTuple):
    """Each variant's parameters, and what all variants know of the kitchen."""

    likes: Array
    sideways: Array
    noise: Array
    pantry: Array
    handover: Array
    distance: Array


class ScriptedCook(Peer):
    """Parameters: `likes` (foods), `sideways` and `noise` (probabilities)."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        kitchen = game.settings.env_config
        tiles = kitchen.tiles
        handover = kitchen.handover.cells(tiles) & (tiles == COUNTER)
        self.habits = Habits(
            likes=np.array([food_bits(variant["likes"]) for variant in variants]),
            sideways=np.array([variant["sideways"] for variant in variants], float),
            noise=np.array([variant["noise"] for variant in variants], float),
            pantry=(kitchen.pantry.cells(tiles) & ~handover).ravel(),
            handover=np.flatnonzero(handover),
            distance=game.distance,
        )
        # The target cell, and the item that must lie there for the task to stand.
        self.task = np.full((game.num_envs, 2), NOTHING)

    def act(self, rows: Rows) -> Array:
        layout, state = self.game.layout, self.game.state
        return _act(
            layout, state, self.habits, self.variant, self.task, self.streams, rows, self.seat
        )

    def reset(self, rows: Rows) -> None:
        self.task[rows] = NOTHING

    def meet(self, rows: Rows, variant: Array) -> None:
        super().meet(rows, variant)
        self.game.state.desire[rows] = self.habits.likes[variant]

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"task": self.task}


@compiled
def _act(
    layout: Layout,
    state: State,
    habits: Habits,
    variants: Array,
    task: Array,
    streams: Array,
    rows: Rows,
    cook: int,
) -> Array:
    actions = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        variant, here = variants[row], state.cook[row, cook]
        target = task[row, 0]
        if target == NOTHING or state.lying[row, target] != task[row, 1]:
            target = _choose_target(
                layout, state, habits, habits.likes[variant], streams, row, cook
            )
            task[row, 0], task[row, 1] = target, state.lying[row, target]
        goal = layout.delivery if target == NOTHING else target
        distance = habits.distance[goal]
        other = state.cook[row, 1 - cook]
        if habits.distance[other, here] != UNREACHABLE:
            distance = distances_to(layout.tile, layout.width, goal, other)
            if distance[here] == UNREACHABLE:
                distance = habits.distance[goal]
        sideways, upright = closer_moves(distance, layout.offset, here)
        action = sideways or upright
        if sideways and upright and uniform(streams, row) >= habits.sideways[variant]:
            action = upright
        if distance[here] == 1:
            if target == NOTHING:
                action = WAIT
            elif state.facing[row, cook] == action:
                action, task[row, 0] = INTERACT, NOTHING
        if target != NOTHING and uniform(streams, row) < habits.noise[variant]:
            action = below(streams, row, INTERACT)
        actions[i] = action
    return actions


@inlined
def _choose_target(
    layout: Layout, state: State, habits: Habits, likes: int, streams: Array, row: int, cook: int
) -> int:
    """The cell of a task, drawn evenly from those that are possible."""
    here, held = state.cook[row, cook], state.held[row, cook]
    plated = foods(layout.kind, state.plated, row)
    target = NOTHING
    if held == PLATE:
        if plated and state.lying[row, layout.delivery] == NOTHING:
            target = layout.delivery
    elif held != NOTHING:
        nearest = UNREACHABLE
        for cell in habits.handover:
            rise, run = cell // layout.width - here // layout.width, cell % layout.width
            away = abs(rise) + abs(run - here % layout.width)
            is_free = state.lying[row, cell] == NOTHING
            if is_free and away < nearest and habits.distance[cell, here] != UNREACHABLE:
                target, nearest = cell, away
    else:
        options = 0
        for item in range(len(layout.kind)):
            cell = state.item_cell[row, item]
            if item == PLATE:
                wanted = plated == likes
            else:
                wanted = habits.pantry[cell] and likes >> layout.kind[item] & 1 == 1
            if (
                wanted
                and state.lying[row, cell] == item
                and habits.distance[cell, here] != UNREACHABLE
            ):
                options += 1
                if below(streams, row, options) == 0:
                    target = cell
    return target
