"""Take a drawer by its handle and pull it open."""

from typing import Any

import numpy as np

from environment.arm.game import POSITION_ERRORS, ArmGame, Verdict, nearness
from environment.arm.panda import JOINTS
from environment.arm.settings import DrawerSettings
from environment.common.arrays import Array, Rows
from environment.common.geometry import length
from environment.game import GAMES

CABINET, OPENED, WITHIN_REACH = 1.05, 0.35, 0.02
_ALIGNED = 0.9
_FACING = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
"""The hand's axes when it points at the cabinet with one finger above the other."""
_BITE = 0.008
"""How far the controller reaches past the handle, so that it does not hold it by the very tips."""


@GAMES.register("Drawer")
class Drawer(ArmGame):
    """A robot arm pulls a drawer open by its handle."""

    Settings = DrawerSettings
    settings: DrawerSettings
    scene, moving = "drawer.xml", ("object",)
    home = (0, -0.5763, 0, -2.3865, 0, 3.381, -0.7854)
    start_names = "the cabinet's x and y, 7 joint offsets"
    start_ranges = np.array(
        [(CABINET - 0.05, CABINET + 0.05), (-0.05, 0.05), *[(-0.15, 0.15)] * JOINTS]
    )
    reading_errors = 2 * POSITION_ERRORS

    def opening(self, rows: Rows) -> Array:
        return np.asarray(self.physics.qpos[rows, -1])

    def advise(self, rows: Rows) -> Array:
        """Line up in front of the handle, move in, close, and pull."""
        way = self.position(rows, "object") - self.position(rows, "hand")
        aside, is_closed = length(way[:, 1:]), self.panda.drive.is_closed[rows]
        is_round = (way[:, 0] < 0.02) & (aside < 0.03)
        is_holding = is_closed & is_round & (way[:, 0] < 0.01)
        standoff = np.where(is_closed, 0.05, (2 * (aside - 0.02)).clip(0, 0.08))
        way[:, 0] = np.where(is_holding, -0.15, way[:, 0] + _BITE - standoff)
        close = np.where(is_closed, is_holding, is_round)
        # The hand is in line with the forearm, where its yaw would take all the joints' speed.
        return self.panda.steer(rows, way, _FACING[None], close, any_yaw=True)

    def _load_model(self) -> Any:
        model = super()._load_model()
        model.joint("drawer").frictionloss = self.settings.drawer_friction
        return model

    def _arrange(self, rows: Rows, starts: Array) -> Array:
        self.physics.mocap_pos[rows, 0, :2] = starts[:, :2]
        return starts[:, 2:]

    def _read_scene(self, rows: Rows) -> list[Array]:
        """Where the handle is, and where it began."""
        return [self.position(rows, "object"), self.state.origin[rows]]

    def _judge(self, rows: Rows, speeds: Array) -> Verdict:
        distance = length(self.position(rows, "object") - self.position(rows, "hand"))
        axes, is_closed = self.axes(rows, "hand"), self.panda.drive.is_closed[rows]
        alignment = (axes[:, 0, 2] + np.abs(axes[:, 2, 1])) / 2
        is_placed = (distance < WITHIN_REACH) & (alignment > _ALIGNED)
        grip = np.where(is_placed, is_closed, 0.2 * ~is_closed)
        held_open = self.opening(rows) * self.is_grasped(rows)
        reward = 0.025 * (nearness(distance) + grip) + 0.01 * alignment + 2.5 * held_open
        return Verdict(reward, held_open >= OPENED)
