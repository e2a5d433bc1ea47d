"""Pour a bead from the cup in the hand into a cup on the table."""

from collections.abc import Mapping

import numpy as np

from environment.arm.game import POSE_ERRORS, POSITION_ERRORS, ArmGame, Verdict, nearness
from environment.arm.settings import ArmSettings
from environment.common.arrays import Array, Rows
from environment.common.geometry import length
from environment.game import GAMES
from environment.time_aware.wrapper import KEPT_REWARD, PAUSED

RADIUS, HEIGHT, BEAD_RADIUS = 0.035, 0.1, 0.005
FULL_LIFT, LIFTED, RIMS_WITHIN, RESTING_SPEED = 0.15, 0.1, 0.1, 0.05
HOLD_STEPS, BEAD_REWARD = 40, 5.0
_CUP, _BASE = np.array([0.45, 0]), 0.005
_DROPPED, _UPRIGHT = 0.05, 0.9
"""The cup's distance from the hand, and the cosine of the target's tilt."""
_LIP = np.array([-0.022, 0, 0.02])
"""Where the controller holds the lip, from the middle of the target's rim. The bead flies on."""
_CARRYING_TILT, _POURING_TILT = 1.2, 2.1


@GAMES.register("Pour")
class Pour(ArmGame):
    """A robot arm pours a bead from one cup into another."""

    signals = (*ArmGame.signals, PAUSED, KEPT_REWARD)
    scene, moving, grip = "pour.xml", ("object", "target", "bead"), 2 * RADIUS
    home = (0.5348, 0.8046, -0.0774, -2.0461, -1.0939, 1.4846, 0.5003)
    start_names = "the target's x, y and yaw"
    start_ranges = np.array([(0.42, 0.62), (-0.32, -0.12), (-np.pi, np.pi)])
    reading_errors, hidden_size = POSE_ERRORS + POSITION_ERRORS, 3

    def __init__(self, settings: ArmSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.held_steps = np.zeros(num_envs, np.int64)
        """Those for which the finished pour has been held."""

    def advise(self, rows: Rows) -> Array:
        """Lift, tilt part of the way while carrying, and tilt fully with the lip in place."""
        up, cup = self.axes(rows, "object")[:, :, 2], self.position(rows, "object")
        tilt = np.arctan2(up[:, 0], up[:, 2])
        lip = self._rim(rows, "object") + RADIUS * np.cross((0, 1, 0), up)
        way = self._rim(rows, "target") + _LIP - lip
        # Until the cup lies level, its base is lower than its lip.
        way[:, 2] += HEIGHT * up[:, 2].clip(0, 1)
        is_near = (1.5 - length(way) / 0.03).clip(0, 1)
        is_lifted = ((cup[:, 2] - 0.06) / 0.06).clip(0, 1)
        way[:, :2] *= (1.5 - way[:, 2:] / 0.04).clip(0, 1)
        goal = is_lifted * _CARRYING_TILT + is_near * (_POURING_TILT - _CARRYING_TILT)
        goal = np.minimum(goal, tilt + 1)
        cos, sin, zero = np.cos(goal), np.sin(goal), 0 * goal
        axes = np.array([[-sin, zero, -cos], [cos, zero, -sin], [zero, zero - 1, zero]]).T
        return self.panda.steer(rows, way, axes, np.ones(len(rows), bool))

    def arrays(self) -> Mapping[str, Array]:
        return {**super().arrays(), "held_steps": self.held_steps}

    def holds_bead(self, rows: Rows, cup: str) -> Array:
        offset = self.position(rows, "bead") - self.position(rows, cup)
        inside = np.einsum("ri,rij->rj", offset, self.axes(rows, cup))
        return np.asarray((length(inside[:, :2]) < RADIUS) & (inside[:, 2] < HEIGHT / 2))

    def _rim(self, rows: Rows, cup: str) -> Array:
        return np.asarray(self.position(rows, cup) + HEIGHT / 2 * self.axes(rows, cup)[:, :, 2])

    def _arrange(self, rows: Rows, starts: Array) -> Array:
        place, zero = np.tile(_CUP, (len(rows), 1)), np.zeros(len(rows))
        self._stand(rows, "object", place, HEIGHT / 2, zero)
        self._stand(rows, "bead", place, _BASE + BEAD_RADIUS - 1e-5, zero)  # Just in contact.
        self._stand(rows, "target", starts[:, :2], HEIGHT / 2, starts[:, 2])
        self.held_steps[rows] = 0
        return np.zeros(1)

    def _read_scene(self, rows: Rows) -> list[Array]:
        """The held rim's pose and the way from it to the target's. Critics also see the bead."""
        rim, turn = self._rim(rows, "object"), self.quaternion(rows, "object")
        return [rim, turn, self._rim(rows, "target") - rim, self.position(rows, "bead")]

    def _judge(self, rows: Rows, speeds: Array) -> Verdict:
        cup, target_rim = self.position(rows, "object"), self._rim(rows, "target")
        between = target_rim - self._rim(rows, "object")
        is_unpoured, is_delivered = self.holds_bead(rows, "object"), self.holds_bead(rows, "target")
        is_low = self.position(rows, "bead")[:, 2] < target_rim[:, 2] - 2 * BEAD_RADIUS
        failure = (
            (length(cup - self.position(rows, "hand")) > _DROPPED)
            | self.touches(rows, "cups")
            | self.touches(rows, "arm")
            | (self.axes(rows, "target")[:, 2, 2] < _UPRIGHT)
            | (is_low & ~is_unpoured & ~is_delivered)
        )
        speeds[:, 2] *= is_unpoured
        is_holding = is_delivered & (speeds[:, 1] < RESTING_SPEED) & (length(between) < RIMS_WITHIN)
        self.held_steps[rows] += is_holding

        lift = (cup[:, 2] - HEIGHT / 2).clip(0, FULL_LIFT)
        tilted = 1 - np.tanh(2 * np.abs(self.axes(rows, "object")[:, 2, 2] + 0.5))
        is_over = length(between[:, :2]) < RADIUS
        align = (lift >= LIFTED) * (nearness(length(between)) + is_over * tilted) / 2
        kept = BEAD_REWARD * is_holding
        reward = 0.025 * self.is_grasped(rows) + 0.5 * lift + 2 * align + kept
        success = self.held_steps[rows] >= HOLD_STEPS
        return Verdict(reward, success, failure, {PAUSED: is_holding, KEPT_REWARD: kept})
