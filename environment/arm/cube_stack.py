"""Put a small cube on a large one, and let go."""

import numpy as np

from environment.arm.game import POSE_ERRORS, POSITION_ERRORS, ArmGame, Verdict, nearness
from environment.arm.panda import JOINTS, OPEN
from environment.common.arrays import Array, Rows
from environment.common.geometry import length
from environment.game import GAMES

SMALL, LARGE, FULL_LIFT = 0.05, 0.07, 0.13
TOLERANCE, HAND_AWAY, RESTING_SPEED = 0.02, 0.06, 0.05
APART = 0.15
"""The least distance between the cubes at the start: the hand then fits beside the large one."""
_SQUARE = [(0.3, 0.7), (-0.2, 0.2), (-np.pi / 4, np.pi / 4)]
"""A cube's x, y and yaw. It looks the same after a quarter turn, so that is every yaw."""
_EASIEST = np.array([0, -0.1, 0, 0, 0.1, 0] + [0] * JOINTS)
"""From the middle of the ranges to the start at level 0."""
_GRASP_HEIGHT, _DROP = 0.004, 0.008
"""How far above its centre the controller takes the cube, and from what height it lets go."""


@GAMES.register("CubeStack")
class CubeStack(ArmGame):
    """A robot arm puts a small cube on a large one."""

    scene, moving = "cube_stack.xml", ("object", "target")
    home = (0, -0.0418, 0, -2.3343, 0, 2.2925, 0.7854)
    start_names = "the small cube's x, y and yaw, the large one's, 7 joint offsets"
    start_ranges = np.array([*_SQUARE, *_SQUARE, *[(-0.15, 0.15)] * JOINTS])
    reading_errors = POSE_ERRORS + POSITION_ERRORS

    def advise(self, rows: Rows) -> Array:
        """Come down on the cube, close, carry it over the large one, open, and rise."""
        to_cube = self.position(rows, "object") - self.position(rows, "hand")
        to_goal, is_closed = self._to_goal(rows), self.panda.drive.is_closed[rows]
        aside, away = length(to_cube[:, :2]), length(to_goal[:, :2])
        is_round = (aside < 0.015) & (to_cube[:, 2] > -0.03)
        is_holding = is_closed & (aside < 0.025) & (to_cube[:, 2] > -0.03)
        is_placed = (away < 0.015) & (np.abs(to_goal[:, 2]) < 0.02)

        fetch = to_cube.copy()
        hover = np.where(is_closed, 0.07, (2 * (aside - 0.012)).clip(0, 0.12))
        fetch[:, 2] += _GRASP_HEIGHT + hover
        # Sideways motion waits for height, or the fingers would sweep the cubes away.
        fetch[:, :2] *= (1.5 - fetch[:, 2:] / 0.04).clip(0, 1)
        carry = to_goal.copy()
        carry[:, 2] += _DROP + (away - 0.01).clip(0, 0.04)
        carry[:, :2] *= ((away - 0.06) / 0.1 + (0.04 - carry[:, 2]) / 0.03).clip(0, 1)[:, None]
        leave = to_cube + np.array([0, 0, 0.15])
        way = np.select([is_holding[:, None], is_placed[:, None]], [carry, leave], fetch)
        close = np.where(is_closed, is_holding, is_round) & ~is_placed
        return self.panda.steer(rows, way, self._square_to_cube(rows), close)

    def _square_to_cube(self, rows: Rows) -> Array:
        """The axes of a hand that points down, with its fingers flat against two faces."""
        axes = self.axes(rows, "object")
        # The fourth power of a level edge's direction is the same for all four.
        yaw = np.angle(((axes[:, 0] + 1j * axes[:, 1]) ** 4).sum(1)) / 4
        # Near ±45°, a nudge must not send the hand a quarter turn back.
        own = np.arctan2(axes[:, 1, 0], axes[:, 0, 0])
        yaw = np.where((np.abs(own) < 1.2) & (axes[:, 2, 2] > 0.7), own, yaw)
        cos, sin, zero = np.cos(yaw), np.sin(yaw), 0 * yaw
        return np.array([[cos, sin, zero], [sin, -cos, zero], [zero, zero, zero - 1]]).T

    def _to_goal(self, rows: Rows) -> Array:
        """From the small cube to its place on the large one."""
        offset = self.position(rows, "target") - self.position(rows, "object")
        return np.asarray(offset + np.array([0, 0, (SMALL + LARGE) / 2]))

    def _draw_starts(self, rows: Rows) -> Array:
        starts = super()._draw_starts(rows) + (1 - self._level) * _EASIEST
        if (are_close := length(starts[:, :2] - starts[:, 3:5]) < APART).any():
            starts[are_close] = self._draw_starts(rows[are_close])
        return starts

    def _arrange(self, rows: Rows, starts: Array) -> Array:
        self._stand(rows, "object", starts[:, :2], SMALL / 2, starts[:, 2])
        self._stand(rows, "target", starts[:, 3:5], LARGE / 2, starts[:, 5])
        return starts[:, 6:]

    def _read_scene(self, rows: Rows) -> list[Array]:
        """The small cube's pose, and the way from it to the large one."""
        cube = self.position(rows, "object")
        return [cube, self.quaternion(rows, "object"), self.position(rows, "target") - cube]

    def _judge(self, rows: Rows, speeds: Array) -> Verdict:
        cube, to_goal = self.position(rows, "object"), self._to_goal(rows)
        distance = length(cube - self.position(rows, "hand"))
        fingers = self.physics.qpos[rows, JOINTS : JOINTS + 2].mean(1)
        reach = nearness(distance) + (distance < 0.01) * nearness(np.abs(fingers - SMALL / 2))
        lift = (cube[:, 2] - SMALL / 2).clip(0, FULL_LIFT)
        is_centred = length(to_goal[:, :2]) < TOLERANCE
        align = (lift >= FULL_LIFT) * nearness(length(to_goal))
        align += is_centred * nearness(np.abs(OPEN - fingers))
        is_stacked = is_centred & (np.abs(to_goal[:, 2]) < TOLERANCE)
        success = is_stacked & (distance > HAND_AWAY) & (speeds[:, 0] < RESTING_SPEED)
        return Verdict(0.025 * reach / 2 + 2 * lift + 0.5 * align / 2, success)
