"""The scripted forager. It sees the whole grid, whatever its seat's sight."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled, inlined, uniform
from environment.foraging.conventions import favourite, feature_weights
from environment.foraging.paths import cell_of, scratch, shortest_way
from environment.foraging.state import LEVEL, LOAD, MOVES, WAIT, State, X, Y, distance
from environment.pools.peers import Peer

_NONE = -1


class Traits(NamedTuple):
    """The parameters of each variant."""

    weights: Array
    commits: Array
    patience: Array
    noise: Array


class Plan(NamedTuple):
    """What a forager remembers in an episode, with one entry for each environment."""

    target: Array
    wasted: Array
    """The steps in which the ego has come no nearer to the target."""
    given_up: Array
    """A bit for each food."""
    was_walking: Array
    """Whether its last action was a move, so that it can notice a collision."""
    before: Array
    """The players as they were a step ago, [envs, players, 3]."""


class Forager(Peer):
    """Walks to its favourite food by a shortest way, and loads until the food is gone.

    Parameters: `prefers`, weights of the `RANKINGS`; `commits`, whether it keeps a target instead
    of ranking anew at every step; `patience`, the steps that the ego may waste before the forager
    gives the food up for the episode, or None; `noise`, the probability of a random action.
    """

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        patience = [variant["patience"] for variant in variants]
        self.traits = Traits(
            weights=np.array([feature_weights(variant["prefers"]) for variant in variants]),
            commits=np.array([variant["commits"] for variant in variants], bool),
            patience=np.array([np.inf if steps is None else steps for steps in patience], float),
            noise=np.array([variant["noise"] for variant in variants], float),
        )
        self.plan = Plan(
            target=np.full(game.num_envs, _NONE),
            wasted=np.zeros(game.num_envs, np.int64),
            given_up=np.zeros(game.num_envs, np.int64),
            was_walking=np.zeros(game.num_envs, bool),
            before=np.zeros_like(game.state.players),
        )

    def act(self, rows: Rows) -> Array:
        state, size = self.game.state, self.game.rules.size
        _choose_targets(state, size, self.traits, self.plan, self.variant, rows)
        return self.pursue(rows)

    def pursue(self, rows: Rows) -> Array:
        """The actions for the targets that are in the plan."""
        state, size, noise = self.game.state, self.game.rules.size, self.traits.noise
        return _pursue(state, size, noise, self.plan, self.variant, self.streams, rows, self.seat)

    def reset(self, rows: Rows) -> None:
        self.plan.target[rows] = _NONE
        self.plan.given_up[rows] = self.plan.was_walking[rows] = 0

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | self.plan._asdict()


@compiled
def _choose_targets(
    state: State, size: int, traits: Traits, plan: Plan, variants: Array, rows: Rows
) -> None:
    """Nothing here depends on the seat or on chance, so foragers of one convention agree."""
    players, foods, weights, buffers = state.players, state.foods, traits.weights, scratch(size)
    targets, wasted, given_up, _, before = plan
    for row in rows:
        variant, target = variants[row], targets[row]
        if target != _NONE and foods[row, target, LEVEL] == 0:
            target = _NONE
        if target != _NONE and traits.patience[variant] < np.inf:
            is_waiting, have_moved = _watch_peers(players, before, foods, row, target)
            # While the peers are held up, the ego may be what they have collided with.
            if (is_waiting or have_moved) and _strays(
                buffers, size, players, before, foods, row, target
            ):
                wasted[row] += 1
                if is_waiting and wasted[row] > traits.patience[variant]:
                    given_up[row] |= 1 << target
                    target = _NONE
        if target == _NONE or not traits.commits[variant]:
            target = favourite(players, foods, row, size, weights, variant, given_up[row])
        if target != targets[row]:
            targets[row], wasted[row] = target, 0


@inlined
def _watch_peers(
    players: Array, before: Array, foods: Array, row: int, food: int
) -> tuple[bool, bool]:
    """Whether a peer stands beside a food that needs the ego too, and whether any has moved."""
    is_beside, have_moved, strength = False, False, 0
    for seat in range(1, players.shape[1]):
        is_beside |= distance(players, row, seat, foods[row, food, Y], foods[row, food, X]) == 1
        have_moved |= distance(players, row, seat, before[row, seat, Y], before[row, seat, X]) > 0
        strength += players[row, seat, LEVEL]
    return is_beside & (strength < foods[row, food, LEVEL]), have_moved


@compiled
def _strays(
    buffers: Array, size: int, players: Array, before: Array, foods: Array, row: int, food: int
) -> bool:
    """Whether the ego's last step took it no nearer to the food, even by way of a detour."""
    y, x = foods[row, food, Y], foods[row, food, X]
    if distance(players, row, 0, y, x) < max(distance(before, row, 0, y, x), 2):
        return False
    now, then = cell_of(players, row, 0, size), cell_of(before, row, 0, size)
    if now == then:
        return True
    left = shortest_way(buffers, size, players, foods, row, food, now)[1]
    return left >= shortest_way(buffers, size, before, foods, row, food, then)[1]


@compiled
def _pursue(
    state: State,
    size: int,
    noise: Array,
    plan: Plan,
    variants: Array,
    streams: Array,
    rows: Rows,
    seat: int,
) -> Array:
    players, foods, buffers = state.players, state.foods, scratch(size)
    targets, _, _, was_walking, before = plan
    actions = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        target, here = targets[row], cell_of(players, row, seat, size)
        has_collided = was_walking[row] and here == cell_of(before, row, seat, size)
        if uniform(streams, row) < noise[variants[row]]:
            actions[i] = below(streams, row, len(MOVES))
        elif target == _NONE:
            actions[i] = WAIT
        elif distance(players, row, seat, foods[row, target, Y], foods[row, target, X]) == 1:
            actions[i] = LOAD
        elif has_collided and uniform(streams, row) < 0.5:
            actions[i] = WAIT  # Two who want one cell would otherwise block each other for ever.
        else:
            actions[i] = shortest_way(buffers, size, players, foods, row, target, here)[0]
        was_walking[row] = WAIT < actions[i] < LOAD
        for other in range(players.shape[1]):
            before[row, other, Y] = players[row, other, Y]
            before[row, other, X] = players[row, other, X]
    return actions
