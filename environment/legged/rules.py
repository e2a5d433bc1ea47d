"""Rewards, endings and the heading, compiled so that they cost little beside the physics."""

from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array, Rows, compiled, inlined, uniform

SIGNALS = (
    *("success", "fall", "blow_up", "distance"),
    *("position_x", "position_y", "position_z", "velocity_x", "velocity_y", "velocity_z"),
    *("reward_forward", "reward_alive", "reward_control", "reward_action_rate"),
    *("reward_tilt", "reward_heading", "reward_sideways", "reward_contact", "reward_fall"),
)
_SUCCESS, _FALL, _BLOW_UP, _DISTANCE, _POSITION, _VELOCITY, _TERMS = 0, 1, 2, 3, 4, 7, 10


class Rules(NamedTuple):
    forward_reward: float
    rewarded_speed: float
    alive_bonus: float
    control_cost: float
    action_rate_cost: float
    tilt_cost: float
    heading_cost: float
    sideways_cost: float
    contact_cost: float
    fall_cost: float
    lowest: float
    highest: float
    success_speed: float
    step_seconds: float
    horizon: int
    standing: Array
    penalised: Array
    terminating: Array


class State(NamedTuple):
    """What the physics does not hold, for each environment."""

    time: Array
    last_action: Array
    last_position: Array
    distance: Array
    gaps_crossed: Array
    tracks: Array
    streams: Array


@compiled
def reset(state: State, rows: Rows, qpos: Array, qvel: Array, noise: float) -> None:
    """Start episodes from the pose that `qpos` holds."""
    for row in rows:
        for entry in range(qpos.shape[1]):
            qpos[row, entry] += noise * (2 * uniform(state.streams, row) - 1)
        for entry in range(qvel.shape[1]):
            qvel[row, entry] += noise * (2 * uniform(state.streams, row) - 1)
        qpos[row, 3:7] /= np.sqrt((qpos[row, 3:7] ** 2).sum())
        state.time[row] = state.distance[row] = state.gaps_crossed[row] = 0
        state.last_action[row] = 0
        state.last_position[row] = qpos[row, :3]


@compiled
def drive(rows: Rows, wanted: Array, neutral: Array, reach: Array, ctrl: Array) -> Array:
    """Set the controls, and return the actions as they were clipped."""
    action = np.clip(wanted.astype(np.float64), -1, 1)
    for at, row in enumerate(rows):
        for part in range(len(neutral)):
            ctrl[row, part] = neutral[part] + reach[part] * action[at, part]
    return action


@compiled
def judge(
    rules: Rules, state: State, rows: Rows, action: Array, qpos: Array, forces: Array, blown: Array
) -> tuple[Array, Array, Array, Array]:
    """After the physics has stepped: [rows, 1] rewards, falls, time-outs and [SIGNALS, rows]."""
    reward, signals = np.zeros((len(rows), 1)), np.zeros((len(SIGNALS), len(rows)))
    for at, row in enumerate(rows):
        own = signals[:, at]
        own[_DISTANCE] = qpos[row, 0] - state.last_position[row, 0]
        for axis in range(3):
            moved = qpos[row, axis] - state.last_position[row, axis]
            own[_VELOCITY + axis] = moved / rules.step_seconds
            own[_POSITION + axis] = state.last_position[row, axis] = qpos[row, axis]
        effort = change = 0.0
        for part in range(action.shape[1]):
            effort += action[at, part] ** 2
            change += (action[at, part] - state.last_action[row, part]) ** 2
            state.last_action[row, part] = action[at, part]
        fell = blown[at] or not rules.lowest <= qpos[row, 2] <= rules.highest
        fell = fell or _contact(forces[row], rules.terminating) > 0
        upright, heading = _attitude(qpos[row], rules.standing)
        terms = (
            rules.forward_reward * min(own[_VELOCITY], rules.rewarded_speed),
            rules.alive_bonus * (1 - fell),
            -rules.control_cost * effort,
            -rules.action_rate_cost * change,
            -rules.tilt_cost * (1 - upright),
            -rules.heading_cost * (1 - np.cos(heading)),
            -rules.sideways_cost * own[_VELOCITY + 1] ** 2,
            -rules.contact_cost * _contact(forces[row], rules.penalised),
            -rules.fall_cost * fell,
        )
        for number, term in enumerate(terms):
            own[_TERMS + number] = term
            reward[at, 0] += term
        state.time[row] += 1
        state.distance[row] += own[_DISTANCE]
        own[_FALL], own[_BLOW_UP] = fell, blown[at]
        if state.time[row] >= rules.horizon and not fell:
            speed = state.distance[row] / (state.time[row] * rules.step_seconds)
            own[_SUCCESS] = speed >= rules.success_speed
    timed_out = state.time[rows] >= rules.horizon
    return reward.astype(np.float32), signals[_FALL] > 0, timed_out, signals.astype(np.float32)


@compiled
def observe(standing: Array, rows: Rows, qpos: Array, qvel: Array) -> Array:
    """[rows, size]: `qpos` without x and y, `qvel`, and the heading's sine and cosine."""
    positions = qpos.shape[1] - 2
    obs = np.empty((len(rows), positions + qvel.shape[1] + 2), np.float32)
    for at, row in enumerate(rows):
        for entry in range(positions):
            obs[at, entry] = qpos[row, 2 + entry]
        for entry in range(qvel.shape[1]):
            obs[at, positions + entry] = qvel[row, entry]
        _, heading = _attitude(qpos[row], standing)
        obs[at, -2], obs[at, -1] = np.sin(heading), np.cos(heading)
    return obs


@inlined
def _attitude(qpos: Array, standing: Array) -> tuple[float, float]:
    """The cosine of the torso's tilt, and its heading, from its turn since it stood."""
    w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
    a, b, c, d = standing[3], standing[4], standing[5], standing[6]
    w, x, y, z = (
        w * a + x * b + y * c + z * d,
        x * a - w * b + z * c - y * d,
        y * a - w * c + x * d - z * b,
        z * a - w * d + y * b - x * c,
    )
    return 1 - 2 * (x * x + y * y), np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


@compiled
def _contact(forces: Array, bodies: Array) -> float:
    total = 0.0
    for body in bodies:
        for axis in range(6):
            total += min(abs(forces[body, axis]), 1.0)
    return total
