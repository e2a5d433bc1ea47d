"""The arm's drive: from displacements of the hand to the targets of its servos, and back."""

from typing import NamedTuple

import numpy as np

from environment.common.arrays import Array, Rows
from environment.common.geometry import shortened
from environment.physics import Physics

STEP_SECONDS, JOINTS = 0.05, 7
FULL_ACTION = np.repeat([0.033, 0.167], 3)
"""The metres and radians that an action of 1 asks for, along and about the world's axes."""
IK_DAMPING = 0.0025
RATED_SPEEDS = np.repeat([2.175, 2.61], [4, 3])
SPEED_SHARE, SMOOTHING = 0.3, 0.9
"""At level 1: the share of the rated speeds, and that of its last step which a joint keeps."""
GRIPPER_PERIOD, GRIPPER_DELAY = 10, 6
"""In steps."""
OPEN, SQUEEZED = 0.04, -0.02
"""A finger's targets. The second lies past its stop, so that a thin handle is held firmly too."""
_MOST_LEAD = 3
"""A blocked joint's target stays within this many top steps of it, which bounds its torque."""
_CRUISE, _APPROACH, _RESPONSE = (0.015, 0.04), 0.12, 0.5
"""For `steer`: the top step in metres and radians, the share of the way that one step should
cover, and the share of the difference from that speed which one step makes up."""


class Drive(NamedTuple):
    """What MuJoCo does not hold, for each row."""

    level: Array
    joint_steps: Array
    asked_to_close: Array
    is_closed: Array
    """The gripper's mode, which follows `asked_to_close` after the delay."""


class Panda:
    """`physics` has the outputs named in `OUTPUTS`, and the arm's joints and servos first."""

    OUTPUTS = ("xpos", "xquat", "xmat", "xanchor", "xaxis")

    def __init__(self, physics: Physics) -> None:
        self.physics, count = physics, len(physics.qpos)
        self.limits = physics.model.jnt_range[:JOINTS].T
        self.hand = physics.model.body("hand").id
        flags = np.zeros((2, count), bool)
        self.drive = Drive(np.ones(count), np.zeros((count, JOINTS)), *flags)

    def place(self, rows: Rows, angles: Array, level: float, grip: float | None) -> None:
        """Stand still, with the fingers open or else closed on something `grip` metres wide."""
        physics, drive = self.physics, self.drive
        physics.qpos[rows, :JOINTS] = physics.ctrl[rows, :JOINTS] = angles.clip(*self.limits)
        physics.qpos[rows, JOINTS : JOINTS + 2] = grip / 2 if grip else OPEN
        physics.ctrl[rows, JOINTS:] = SQUEEZED if grip else OPEN
        drive.level[rows], drive.joint_steps[rows] = level, 0
        drive.asked_to_close[rows] = drive.is_closed[rows] = bool(grip)

    def command(self, rows: Rows, actions: Array, time: Array) -> None:
        """Set the servos for [rows, 7] actions, `time` steps into the episodes."""
        physics, drive, level = self.physics, self.drive, self.drive.level[rows, None]
        wanted = _joint_steps(self.jacobian(rows), actions[:, :6] * FULL_ACTION)
        steps = wanted + SMOOTHING * level * (drive.joint_steps[rows] - wanted)
        top = RATED_SPEEDS * STEP_SECONDS * (1 - (1 - SPEED_SHARE) * level)
        # All joints slow down alike, so that the hand keeps its direction.
        steps /= np.maximum(np.abs(steps / top).max(1, keepdims=True), 1)
        angles, lead = physics.qpos[rows, :JOINTS], _MOST_LEAD * top
        targets = (physics.ctrl[rows, :JOINTS] + steps).clip(angles - lead, angles + lead)
        physics.ctrl[rows, :JOINTS], drive.joint_steps[rows] = targets.clip(*self.limits), steps

        is_read, due = time % GRIPPER_PERIOD == 0, rows[time % GRIPPER_PERIOD == GRIPPER_DELAY]
        drive.asked_to_close[rows[is_read]] = actions[is_read, 6] > 0
        drive.is_closed[due] = drive.asked_to_close[due]
        physics.ctrl[due, JOINTS:] = np.where(drive.is_closed[due, None], SQUEEZED, OPEN)

    def jacobian(self, rows: Rows) -> Array:
        """[rows, 6, joints]: the hand's displacement and rotation for a radian of each joint."""
        outputs = self.physics.outputs
        axes, anchors = outputs["xaxis"][rows, :JOINTS], outputs["xanchor"][rows, :JOINTS]
        levers = outputs["xpos"][rows, self.hand, None] - anchors
        return np.concatenate([np.cross(axes, levers), axes], 2).mT

    def steer(
        self, rows: Rows, way: Array, axes: Array, close: Array, any_yaw: bool = False
    ) -> Array:
        """[rows, 7] actions that move the hand by `way` and turn it to `axes` ([rows, 3, 3], as
        columns). They work against the smoothing, or the hand would overshoot."""
        own = self.physics.outputs["xmat"][rows, self.hand].reshape(-1, 3, 3)
        turn = np.cross(own, axes, axis=1).sum(2) / 2
        wanted = np.hstack([*map(shortened, (_APPROACH * way, _APPROACH * turn), _CRUISE)])
        jacobian = self.jacobian(rows)
        if any_yaw:
            wanted[:, 5] = (jacobian[:, 5] * _joint_steps(jacobian[:, :5], wanted[:, :5])).sum(1)
        speed = (jacobian @ self.drive.joint_steps[rows, :, None])[..., 0]
        gain = _RESPONSE / (1 - SMOOTHING * self.drive.level[rows, None])
        moves = (speed + gain * (wanted - speed)) / FULL_ACTION
        return np.column_stack([moves.clip(-1, 1), np.where(close, 1, -1)])


def _joint_steps(jacobian: Array, moves: Array) -> Array:
    """[rows, joints], by damped least squares."""
    square = jacobian @ jacobian.mT + IK_DAMPING * np.eye(moves.shape[1])
    return np.asarray((jacobian.mT @ np.linalg.solve(square, moves[..., None]))[..., 0])
