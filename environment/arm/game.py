"""What the arm's three tasks share, as a batched game of one seat."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from environment.arm.panda import JOINTS, STEP_SECONDS, Panda
from environment.arm.settings import ArmSettings
from environment.common.arrays import Array, Rows, random_streams, uniforms
from environment.common.errors import UserError
from environment.common.geometry import heading, length
from environment.game import Game, Outcome, Seat
from environment.physics import Physics, import_mujoco
from environment.pools.peers import Pools
from environment.time_aware.bounds import as_start

RESTING_DEPTH = 2e-4
"""Of a body in the table. One that only touched it would fall for a step, and count as unstable."""
SUCCESS_REWARD, FASTEST_OBJECT = 1000.0, 10.0
TABLE_FORCES = (100.0, 20.0)
"""The most that the table may bear at level 0 and at level 1, in newtons."""
ANGLE_ERROR, ACTION_ERROR = np.radians(3), 0.1
POSITION_ERRORS = (0.01,) * 3
POSE_ERRORS = POSITION_ERRORS + (ANGLE_ERROR / 2,) * 4
"""The largest errors in reading an object's position, and that with its quaternion."""
_ARM_ERRORS = (0.005,) * 3 + POSE_ERRORS[3:] + (ANGLE_ERROR,) * JOINTS + (0,) * (2 * JOINTS + 1)
ARM_OBS_SIZE = len(_ARM_ERRORS)
_PUSHED_AFTER = 0.05
_ADVICE = tuple(f"advice/{part}" for part in range(7))


class State(NamedTuple):
    """What neither MuJoCo nor the drive holds, for each row."""

    start: Array
    origin: Array
    """Where the object that the hand moves began."""
    push: Array
    """The force that is still to come."""
    truth: Array
    """The observation without its errors, and then what only critics see."""
    errors: Array
    time: Array
    streams: Array


class Verdict(NamedTuple):
    """A task's account of one step, [rows] each."""

    reward: Array
    success: Array
    failure: Array | bool = False
    signals: Mapping[str, Array] = {}


class ArmGame(Game):
    """A task gives a scene in which the hand moves a body named `object`."""

    Settings = ArmSettings
    settings: ArmSettings
    signals: tuple[str, ...] = ("success", "instability", "advice", *_ADVICE)
    step_seconds = STEP_SECONDS
    has_levels = True

    scene: ClassVar[str]
    """Its XML file, beside this one."""
    moving: ClassVar[tuple[str, ...]]
    """The bodies whose speeds make up the instability."""
    home: ClassVar[tuple[float, ...]]
    """The joint angles round which episodes start."""
    grip: ClassVar[float | None] = None
    """The width of the object, if the hand starts by holding it."""
    start_names: ClassVar[str]
    start_ranges: ClassVar[Array]
    """[numbers, 2]: the ends of each number of a start, at level 1."""
    reading_errors: ClassVar[tuple[float, ...]]
    """The largest error of each entry that `_read_scene` adds to the observation."""
    hidden_size: ClassVar[int] = 0
    """The entries that it gives after those, for critics alone."""

    def __init__(self, settings: ArmSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.model = model = self._load_model()
        self.physics = Physics(model, num_envs, [*Panda.OUTPUTS, "sensordata"])
        self.panda, self.horizon, self._level = Panda(self.physics), settings.horizon, 1.0
        self._moving = [model.body(name).id for name in self.moving]
        self._sensors = {model.sensor(n).name: model.sensor_adr[n] for n in range(model.nsensor)}
        self._bodies = {model.body(n).name: n for n in range(model.nbody)}
        self._largest_errors = settings.noise_scale * np.array(_ARM_ERRORS + self.reading_errors)
        size = len(self._largest_errors)
        self.seats = (Seat("arm", spaces.Box(-np.inf, np.inf, (size,)), spaces.Box(-1, 1, (7,))),)
        self.state_size = size + self.hidden_size
        self.state = State(
            start=np.zeros((num_envs, len(self.start_ranges))),
            origin=np.zeros((num_envs, 3)),
            push=np.zeros((num_envs, 2)),
            truth=np.zeros((num_envs, self.state_size), np.float32),
            errors=np.zeros((num_envs, size), np.float32),
            time=np.zeros(num_envs, np.int64),
            streams=random_streams(seed, num_envs),
        )

    @abstractmethod
    def advise(self, rows: Rows) -> Array:
        """[rows, 7]: the scripted controller's actions. It reads the true state and remembers
        nothing, so it can advise wherever a learner has got to."""

    @abstractmethod
    def _arrange(self, rows: Rows, starts: Array) -> Array | float:
        """Place the objects, and return how far each joint starts from `home`."""

    @abstractmethod
    def _read_scene(self, rows: Rows) -> list[Array]: ...

    @abstractmethod
    def _judge(self, rows: Rows, speeds: Array) -> Verdict:
        """After a step, with the [rows, moving] speeds. It may zero those that do not count."""

    def pools(self) -> Pools:
        return Pools()

    def set_level(self, level: float) -> None:
        self._level = level

    def reset(self, rows: Rows) -> None:
        self.restart(rows, self._draw_starts(rows))

    def starts(self, rows: Rows) -> Array:
        return np.asarray(self.state.start[rows])

    def restart(self, rows: Rows, starts: Array) -> None:
        low, high = self.start_ranges.T
        if starts.shape[1] != len(low) or not (abs(starts - starts.clip(low, high)) < 1e-6).all():
            raise UserError(
                f"A start of {type(self).__name__} is [{self.start_names}], from "
                f"{low.round(3).tolist()} to {high.round(3).tolist()}."
            )
        state = self.state
        self.physics.reset(rows)
        angles = np.array(self.home) + self._arrange(rows, starts)
        self.panda.place(rows, angles, self._level, self.grip)
        self.physics.forward(rows)
        state.start[rows], state.time[rows] = starts, 0
        state.origin[rows] = self.position(rows, "object")
        direction = heading(uniforms(state.streams, rows, 1)[:, 0])
        state.push[rows] = self.settings.object_push * direction
        self._read(rows)

    def start_from(self, row: int, state: Any) -> None:
        """`state` holds the numbers of `start_names`."""
        self.restart(np.array([row]), as_start(state))

    def observe(self, rows: Rows, seat: int) -> Array:
        """The hand's position and quaternion; the joints' angles, targets and last steps; ±1 for
        a closed or open gripper; and the task's own entries."""
        errors = self.state.errors[rows]
        return np.asarray(self.state.truth[rows, : errors.shape[1]] + errors)

    def critic_state(self, rows: Rows) -> Array:
        return np.asarray(self.state.truth[rows])

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        state, physics, signals = self.state, self.physics, {}
        if "advice" not in self.unread_signals:
            signals = dict(zip(_ADVICE, self.advise(rows).T, strict=True))
            signals["advice"] = np.ones(len(rows))
        action = actions[0].clip(-1, 1).astype(float)
        action[:, :6] *= 1 + self.settings.noise_scale * ACTION_ERROR * self._noise(rows, 6)
        self.panda.command(rows, action, state.time[rows])
        if self.settings.object_push:
            self._push(rows)
        watched = np.ix_(rows, self._moving)
        before = physics.outputs["xpos"][watched]
        blown = physics.step(rows, round(STEP_SECONDS / self.model.opt.timestep), current=True)
        speeds = np.linalg.norm(physics.outputs["xpos"][watched] - before, axis=2) / STEP_SECONDS
        state.time[rows] += 1
        self._read(rows)
        failed = blown | (speeds.max(1) > FASTEST_OBJECT) | self._strains_table(rows)
        verdict = self._judge(rows, speeds)
        failed |= verdict.failure
        success = verdict.success & ~failed
        return Outcome(
            (verdict.reward + SUCCESS_REWARD * success)[:, None],
            success | failed,
            state.time[rows] >= self.settings.horizon,
            {"success": success, "instability": speeds.sum(1), **verdict.signals, **signals},
        )

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict() | self.panda.drive._asdict() | self.physics.arrays()

    def position(self, rows: Rows, body: str) -> Array:
        return np.asarray(self.physics.outputs["xpos"][rows, self._bodies[body]])

    def quaternion(self, rows: Rows, body: str) -> Array:
        return np.asarray(self.physics.outputs["xquat"][rows, self._bodies[body]])

    def axes(self, rows: Rows, body: str) -> Array:
        """[rows, 3, 3]: the body's x, y and z as columns."""
        return np.asarray(self.physics.outputs["xmat"][rows, self._bodies[body]].reshape(-1, 3, 3))

    def touches(self, rows: Rows, sensor: str) -> Array:
        return np.asarray(self.physics.outputs["sensordata"][rows, self._sensors[sensor]] > 0)

    def is_grasped(self, rows: Rows) -> Array:
        both = self.touches(rows, "left") & self.touches(rows, "right")
        return np.asarray(both & self.panda.drive.is_closed[rows])

    def _load_model(self) -> Any:
        mujoco = import_mujoco()
        files = {each.name: each.read_bytes() for each in Path(__file__).parent.glob("*.xml")}
        model = mujoco.MjModel.from_xml_string(files.pop(self.scene).decode(), files)
        model.body("object").mass *= self.settings.mass_scale
        model.body("object").inertia *= self.settings.mass_scale
        mujoco.mj_setConst(model, mujoco.MjData(model))
        return model

    def _draw_starts(self, rows: Rows) -> Array:
        """At level 0 the middle of each range, and at 1 any of it."""
        low, high = self.start_ranges.T
        share = 0.5 + self._level * (uniforms(self.state.streams, rows, len(low)) - 0.5)
        return np.asarray(low + (high - low) * share)

    def _stand(self, rows: Rows, body: str, place: Array, height: float, yaw: Array) -> None:
        """Put a free body upright at [rows, 2] places."""
        first, zero = self.model.jnt_qposadr[self.model.body(body).jntadr[0]], 0 * yaw
        pose = [place, zero + height - RESTING_DEPTH, np.cos(yaw / 2), zero, zero, np.sin(yaw / 2)]
        self.physics.qpos[rows, first : first + 7] = np.column_stack(pose)

    def _read(self, rows: Rows) -> None:
        physics, drive = self.physics, self.panda.drive
        hand = self.position(rows, "hand"), self.quaternion(rows, "hand")
        joints = physics.qpos[rows, :JOINTS], physics.ctrl[rows, :JOINTS], drive.joint_steps[rows]
        mode = np.where(drive.is_closed[rows], 1, -1)
        self.state.truth[rows] = np.column_stack([*hand, *joints, mode, *self._read_scene(rows)])
        largest = self._largest_errors
        self.state.errors[rows] = largest * self._noise(rows, len(largest))

    def _noise(self, rows: Rows, count: int) -> Array:
        """[rows, count], uniform within ± the level at which each episode began."""
        draws = uniforms(self.state.streams, rows, count)
        return np.asarray(self.panda.drive.level[rows, None] * (2 * draws - 1))

    def _push(self, rows: Rows) -> None:
        is_due = length(self.position(rows, "object") - self.state.origin[rows]) > _PUSHED_AFTER
        push = self.state.push[rows] * is_due[:, None]
        self.state.push[rows] -= push
        self.physics.xfrc_applied[rows, self._bodies["object"], :2] = push

    def _strains_table(self, rows: Rows) -> Array | bool:
        if (first := self._sensors.get("table")) is None:
            return False
        force = length(self.physics.outputs["sensordata"][rows, first : first + 3])
        return np.asarray(force > np.interp(self.panda.drive.level[rows], (0, 1), TABLE_FORCES))


def nearness(distance: Array) -> Array:
    """k(d) = 1 − tanh(10 d)."""
    return np.asarray(1 - np.tanh(10 * distance))
