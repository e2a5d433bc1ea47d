"""The physics, rewards and observations of predator-prey, compiled.

Bodies are numbered: two predators, two prey, two obstacles, then any towers.
"""

import math
from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled, inlined, uniform

PREDATORS, AGENTS, FIRST_TOWER = 2, 4, 6
TOWERS = np.array([(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)])
RADIUS = np.array([0.075] * 2 + [0.05] * 2 + [0.2] * 2 + [0.05] * 4)
DIRECTIONS = np.array([(0.0, 0.0), (1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)])
"""Where each action pushes."""
_FORCE = np.array([9.0, 9.0, 16.0, 16.0])
_TOP_SPEED = np.array([1.0, 1.0, 1.3, 1.3])
_OBSTACLE_RANGE = 0.9
_TIME_STEP, _KEPT_SPEED = 0.1, 0.75
_STIFFNESS, _SOFTNESS = 100.0, 0.001
_NO_CONTACT = -50.0
"""An overlap, in units of softness, below which the force is lost in rounding."""
_DISTANCE_REWARD, _CATCH_REWARD = 0.1, 10.0


class Rules(NamedTuple):
    horizon: int
    init_radius: float
    obs_radius: float
    shaped_reward: bool
    collide_reward: bool
    stay_caught: bool


class State(NamedTuple):
    """What changes, with one row for each environment."""

    position: Array
    """[envs, bodies, 2]."""
    velocity: Array
    """[envs, agents, 2]."""
    caught: Array
    """[envs, prey]."""
    time: Array
    order: Array
    """The order in which the ego sees the three others."""
    streams: Array


@compiled
def obs_size(bodies: int) -> int:
    return 4 + 3 * (bodies - AGENTS) + 5 * (AGENTS - 1)


@compiled
def reset(rules: Rules, state: State, rows: Rows) -> None:
    for row in rows:
        state.velocity[row] = 0
        state.caught[row] = False
        state.time[row] = 0
        for body in range(FIRST_TOWER):
            reach = rules.init_radius if body < AGENTS else _OBSTACLE_RANGE
            for axis in range(2):
                state.position[row, body, axis] = reach * (2 * uniform(state.streams, row) - 1)


@compiled
def shuffle(state: State, rows: Rows) -> None:
    order = state.order
    for row in rows:
        for last in range(AGENTS - 2, 0, -1):
            other = below(state.streams, row, last + 1)
            order[row, last], order[row, other] = order[row, other], order[row, last]


@compiled
def step(
    rules: Rules, state: State, rows: Rows, actions: Array
) -> tuple[Array, Array, Array, Array]:
    """For actions [agents, rows]: all rewards, then success, timeout and key-point flags."""
    rewards = np.zeros((len(rows), AGENTS))
    all_caught, timed_out, at_tower = np.empty((3, len(rows)), np.bool_)
    force = np.empty((AGENTS, 2))
    for i, row in enumerate(rows):
        for agent in range(AGENTS):
            for axis in range(2):
                force[agent, axis] = _FORCE[agent] * DIRECTIONS[actions[agent, i], axis]
        _add_contact_forces(state.position, row, force)
        _move(state.position, state.velocity, row, force)
        all_caught[i] = _pay(rules, state.position, state.caught, row, rewards, i)
        state.time[row] += 1
        timed_out[i] = state.time[row] >= rules.horizon and not all_caught[i]
        at_tower[i] = _is_at_tower(state.position, row, 0)
    return rewards, all_caught, timed_out, at_tower


@compiled
def observe(rules: Rules, state: State, rows: Rows, agent: int) -> Array:
    position, velocity = state.position, state.velocity
    landmarks, others = position.shape[1] - AGENTS, AGENTS - 1
    others_at = 4 + 3 * landmarks
    obs = np.zeros((len(rows), obs_size(position.shape[1])), np.float32)
    for i, row in enumerate(rows):
        sight = math.inf if _is_at_tower(position, row, agent) else rules.obs_radius
        for axis in range(2):
            obs[i, axis], obs[i, 2 + axis] = velocity[row, agent, axis], position[row, agent, axis]
        for slot in range(landmarks):
            if _distance(position, row, agent, AGENTS + slot) <= sight:
                obs[i, 4 + slot] = 1
                for axis in range(2):
                    offset = position[row, AGENTS + slot, axis] - position[row, agent, axis]
                    obs[i, 4 + landmarks + 2 * slot + axis] = offset
        for slot in range(others):
            other = 1 + state.order[row, slot] if agent == 0 else slot + (slot >= agent)
            if _distance(position, row, agent, other) <= sight:
                obs[i, others_at + slot] = 1
                for axis in range(2):
                    at = others_at + others + 2 * slot + axis
                    obs[i, at] = position[row, other, axis] - position[row, agent, axis]
                    obs[i, at + 2 * others] = velocity[row, other, axis]
    return obs


@inlined
def _distance(position: Array, row: int, first: int, second: int) -> float:
    dx = position[row, first, 0] - position[row, second, 0]
    dy = position[row, first, 1] - position[row, second, 1]
    return math.sqrt(dx * dx + dy * dy)


@compiled
def _is_at_tower(position: Array, row: int, agent: int) -> bool:
    for tower in range(FIRST_TOWER, position.shape[1]):
        if _distance(position, row, agent, tower) < RADIUS[agent] + RADIUS[tower]:
            return True
    return False


@compiled
def _add_contact_forces(position: Array, row: int, force: Array) -> None:
    for first in range(AGENTS):
        for second in range(first + 1, FIRST_TOWER):
            distance = _distance(position, row, first, second)
            overlap = (RADIUS[first] + RADIUS[second] - distance) / _SOFTNESS
            # Bodies on the very same spot have no direction to part in.
            if overlap < _NO_CONTACT or distance == 0:
                continue
            strength = _STIFFNESS * _SOFTNESS * np.logaddexp(0.0, overlap) / distance
            for axis in range(2):
                push = strength * (position[row, first, axis] - position[row, second, axis])
                force[first, axis] += push
                if second < AGENTS:
                    force[second, axis] -= push


@compiled
def _move(position: Array, velocity: Array, row: int, force: Array) -> None:
    for agent in range(AGENTS):
        vx = _KEPT_SPEED * velocity[row, agent, 0] + _TIME_STEP * force[agent, 0]
        vy = _KEPT_SPEED * velocity[row, agent, 1] + _TIME_STEP * force[agent, 1]
        speed = math.sqrt(vx * vx + vy * vy)
        if speed > _TOP_SPEED[agent]:
            vx, vy = vx / speed * _TOP_SPEED[agent], vy / speed * _TOP_SPEED[agent]
        velocity[row, agent, 0], velocity[row, agent, 1] = vx, vy
        position[row, agent, 0] += _TIME_STEP * vx
        position[row, agent, 1] += _TIME_STEP * vy


@compiled
def _pay(rules: Rules, position: Array, caught: Array, row: int, rewards: Array, i: int) -> bool:
    """Fill in the rewards, mark the catches, and say whether all prey are caught."""
    per_distance = _DISTANCE_REWARD if rules.shaped_reward else 0.0
    per_catch = _CATCH_REWARD if rules.collide_reward else 0.0
    hunters, all_caught = 0.0, True
    for prey in range(PREDATORS, AGENTS):
        nearest, is_touched = math.inf, False
        for predator in range(PREDATORS):
            distance = _distance(position, row, prey, predator)
            touches = distance < RADIUS[prey] + RADIUS[predator]
            rewards[i, prey] += per_distance * distance - per_catch * touches
            nearest, is_touched = min(nearest, distance), is_touched or touches
        for axis in range(2):
            rewards[i, prey] -= _edge_penalty(abs(position[row, prey, axis]))
        if not (rules.stay_caught and caught[row, prey - PREDATORS]):
            hunters += per_catch * is_touched - per_distance * nearest
            caught[row, prey - PREDATORS] = is_touched
        all_caught = all_caught and caught[row, prey - PREDATORS]
    for predator in range(PREDATORS):
        rewards[i, predator] = hunters
    return all_caught


@compiled
def _edge_penalty(from_centre: float) -> float:
    if from_centre < 1:
        return 10 * max(from_centre - 0.9, 0.0)
    return min(math.exp(2 * from_centre - 2), 10.0)
