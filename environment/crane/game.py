"""The crane as a batched game of one seat."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows, random_streams, uniforms
from environment.common.errors import UserError
from environment.common.geometry import heading, length
from environment.crane.settings import CraneSettings
from environment.game import GAMES, Game, Outcome, Seat
from environment.physics import Physics, import_mujoco
from environment.pools.peers import Pools
from environment.time_aware.bounds import as_start

STEP_SECONDS, SUBSTEPS = 0.05, 2
TOP_SPEED, TOP_ACCELERATION = 1.0, 2.0
"""Of the trolley's command, on each axis."""
NEAREST, FARTHEST = 0.3, 1.0
GOAL_RADIUS, RESTING_SPEED = 0.03, 0.05
_NOISE = np.array([1, 1, 1, 1, 5, 5])
_START_LIMITS = np.array([[-10, -10, 0.1, 0.1], [10, 10, 5, 20]])
_OBS_SIZE = 10


class State(NamedTuple):
    """What MuJoCo does not hold, for each row."""

    start: Array
    """The goal's x and y from where the trolley began, the rope's length and the payload's mass."""
    velocity: Array
    """The payload's, over the last step."""
    push: Array
    """The change of velocity that is still to come."""
    noise: Array
    """The size of this episode's sensor errors."""
    errors: Array
    time: Array
    streams: Array


@GAMES.register("Crane")
class Crane(Game):
    Settings = CraneSettings
    settings: CraneSettings
    seats = (Seat("crane", spaces.Box(-np.inf, np.inf, (_OBS_SIZE,)), spaces.Box(-1, 1, (2,))),)
    signals = ("success", "instability")
    step_seconds = STEP_SECONDS
    has_levels = True

    def __init__(self, settings: CraneSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        description = Path(__file__).with_name("crane.xml").read_text(encoding="utf-8")
        model = import_mujoco().MjModel.from_xml_string(description)
        self.physics = Physics(model, num_envs, ["sensordata"], ["body_mass", "body_pos"])
        self.payload = self.physics.outputs["sensordata"]
        """[rows, 3]: its position, with the trolley at height 0."""
        self.horizon, self._level, self._body = settings.horizon, 1.0, model.body("payload").id
        self.state = State(
            start=np.zeros((num_envs, 4)),
            velocity=np.zeros((num_envs, 3)),
            push=np.zeros((num_envs, 2)),
            noise=np.zeros((num_envs, 1)),
            errors=np.zeros((num_envs, len(_NOISE))),
            time=np.zeros(num_envs, np.int64),
            streams=random_streams(seed, num_envs),
        )

    def pools(self) -> Pools:
        return Pools()

    def set_level(self, level: float) -> None:
        self._level = level

    def reset(self, rows: Rows) -> None:
        distance, angle, rope, mass = uniforms(self.state.streams, rows, 4).T
        goal = heading(angle) * (NEAREST + (FARTHEST - NEAREST) * distance[:, None])
        rope = self._within(self.settings.rope_length, rope)
        mass = self._within(self.settings.payload_mass, mass)
        self.restart(rows, np.column_stack([goal, rope, mass]))

    def starts(self, rows: Rows) -> Array:
        return np.asarray(self.state.start[rows])

    def restart(self, rows: Rows, starts: Array) -> None:
        if starts.shape[1] != 4 or (starts != starts.clip(*_START_LIMITS)).any():
            raise UserError(
                "A start of the crane is [goal x, goal y, rope length, payload mass], from "
                f"{_START_LIMITS[0].tolist()} to {_START_LIMITS[1].tolist()}."
            )
        state, physics = self.state, self.physics
        physics.reset(rows)
        physics.parameters["body_pos"][rows, self._body, 2] = -starts[:, 2]
        physics.parameters["body_mass"][rows, self._body] = starts[:, 3]
        self.payload[rows] = starts[:, 2:3] * (0, 0, -1)
        state.start[rows], state.velocity[rows], state.time[rows] = starts, 0, 0
        state.push[rows] = self.settings.push_speed * heading(
            uniforms(state.streams, rows, 1)[:, 0]
        )
        state.noise[rows] = self._level * self.settings.sensor_noise
        self._draw_errors(rows)

    def start_from(self, row: int, state: Any) -> None:
        """`state` is [goal x, goal y, rope length, payload mass]."""
        self.restart(np.array([row]), as_start(state))

    def observe(self, rows: Rows, seat: int) -> Array:
        """From the payload to the goal, from the trolley to the payload, the payload's velocity
        and the trolley's command, each as x and y; then the first and the third as lengths."""
        state, payload = self.state, self.payload[rows, :2]
        true = state.start[rows, :2] - payload, payload - self.physics.qpos[rows, :2]
        read = np.hstack([*true, state.velocity[rows, :2]]) + state.errors[rows]
        lengths = length(read[:, :2]), length(read[:, 4:])
        return np.column_stack([read, self.physics.ctrl[rows], *lengths]).astype(np.float32)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        state, physics = self.state, self.physics
        command, reach = physics.ctrl[rows], TOP_ACCELERATION * STEP_SECONDS
        change = TOP_SPEED * actions[0].clip(-1, 1) - command
        physics.ctrl[rows] = command + change.clip(-reach, reach)
        goal, before = state.start[rows, :2], self.payload[rows]
        was_away = length(goal - before[:, :2])
        if self.settings.push_speed:
            self._push(rows, was_away <= length(goal) / 2)
        blown = physics.step(rows, SUBSTEPS, current=True)
        after = self.payload[rows]
        state.velocity[rows] = velocity = (after - before) / STEP_SECONDS
        state.time[rows] += 1
        self._draw_errors(rows)
        away, speed = length(goal - after[:, :2]), length(velocity)
        success = (away < GOAL_RADIUS) & (speed < RESTING_SPEED) & ~blown
        reward = 2 * (was_away - away) - 0.1 * away - 0.05 * speed + 2 * success
        return Outcome(
            reward[:, None],
            success,
            blown | (state.time[rows] >= self.settings.horizon),
            {"success": success, "instability": speed},
        )

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict() | self.physics.arrays()

    def _within(self, ends: tuple[float, ...], share: Array) -> Array:
        """At level 0 the middle of the range, and at 1 any of it."""
        return ends[0] + (ends[-1] - ends[0]) * (0.5 + self._level * (share - 0.5))

    def _draw_errors(self, rows: Rows) -> None:
        state = self.state
        draws = 2 * uniforms(state.streams, rows, len(_NOISE)) - 1
        state.errors[rows] = state.noise[rows] * _NOISE * draws

    def _push(self, rows: Rows, is_due: Array) -> None:
        push = self.state.push[rows] * is_due[:, None]
        self.state.push[rows] -= push
        mass = self.state.start[rows, 3:]
        self.physics.xfrc_applied[rows, self._body, :2] = mass * push / STEP_SECONDS
