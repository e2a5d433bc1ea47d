"""The arm and its objects from the side and a little above, in the colours of their XML."""

from typing import Any

import numpy as np

from environment import Game, PeerSet, Task
from environment.arm import ArmGame, Drawer
from environment.arm.drawer import OPENED
from environment.physics import import_mujoco
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.scene import INK, Outline, Scene, Shape, Text, stroke
from evaluation.render.solids import RING, View

_WIDTH, _HEIGHT = 540, 380
_FLOOR, _GRID, _EDGE, _SHADOW = "#eef1f5", "#dde2ea", "#5b6676", "#1f293722"
_HIDDEN_GROUP = 3


class ArmPainter(Painter):
    frames_per_second = 20
    view: View
    origin: tuple[int, int]
    """Where the arm's base is drawn."""
    floor = (-0.15, 0.8), (-0.38, 0.38)

    def __init__(self, task: Task, peers: PeerSet) -> None:
        super().__init__(task, peers)
        self._mujoco, self._data = import_mujoco(), None

    def board(self, game: Game) -> Scene:
        assert isinstance(game, ArmGame)
        model, scene = game.model, Scene(_WIDTH, _HEIGHT)
        self._data = data = self._data or self._mujoco.MjData(model)
        data.qpos[:], data.mocap_pos[:] = game.physics.qpos[0], game.physics.mocap_pos[0]
        self._mujoco.mj_kinematics(model, data)
        scene.add(self._floor(), *self.origin)
        for body in ("hand", *game.moving[:2]):
            ring = np.column_stack([data.body(body).xpos[:2] + 0.035 * RING, 0 * RING[:, 0]])
            scene.add(Outline(self.view.points(ring), _SHADOW), *self.origin)
        scene.add(tuple(self._solids(model, data)), *self.origin)
        scene.add(Text(0, 16, self._caption(game), 14, INK, bold=True))
        return scene

    def _caption(self, game: ArmGame) -> str:
        return f"{game.state.time[0] * game.step_seconds:.1f} s"

    def _floor(self) -> tuple[Shape, ...]:
        (left, right), (near, far) = self.floor
        corners = np.array([(left, near, 0), (right, near, 0), (right, far, 0), (left, far, 0)])
        lines = [[(x, near, 0), (x, far, 0)] for x in np.arange(0, right, 0.2)]
        lines += [[(left, y, 0), (right, y, 0)] for y in (-0.2, 0, 0.2)]
        grid = (stroke(_GRID, 1, *self.view.points(np.array(line))) for line in lines)
        return Outline(self.view.points(corners), _FLOOR), *grid

    def _solids(self, model: Any, data: Any, without: tuple[int, ...] = ()) -> list[Shape]:
        """Far ones first. The arm's links go beneath the rest, in their own order."""
        shown = (model.geom_group < _HIDDEN_GROUP) & (model.geom_bodyid > 0)
        shown[list(without)] = False
        is_link = model.geom_bodyid < model.body("hand").id
        nearness = np.where(is_link, -np.inf, -data.geom_xpos @ self.view.away)
        order = np.argsort(nearness, kind="stable")
        return [shape for geom in order[shown[order]] for shape in self._solid(model, data, geom)]

    def _solid(self, model: Any, data: Any, geom: int) -> list[Shape]:
        kinds, kind = self._mujoco.mjtGeom, model.geom_type[geom]
        shapes = self.view.geom(model, data, geom, _colour(model, geom), _EDGE)
        if kind == kinds.mjGEOM_CAPSULE and isinstance(line := shapes[0], Outline):
            shapes.insert(0, stroke(_EDGE, line.line + 2, *line.points))
        if kind == kinds.mjGEOM_CYLINDER and model.geom_rgba[geom, 3] < 1:
            radius, half = model.geom_size[geom, :2]
            rim = np.column_stack([radius * RING, half + 0 * RING[:, 0]])
            rim = data.geom_xpos[geom] + rim @ data.geom_xmat[geom].reshape(3, 3).T
            shapes.append(Outline(self.view.points(rim), "#ffffff55", _EDGE, 0.8))
        return shapes


@PAINTERS.register("CubeStack")
class CubeStackPainter(ArmPainter):
    legend = "The orange cube must come to rest on the green one, with the hand clear of it."
    view, origin = View(390, -0.25, 0.36), (125, 322)


@PAINTERS.register("Pour")
class PourPainter(ArmPainter):
    legend = "The dark bead must go from the orange cup into the green one."
    view, origin = View(410, -0.25, 0.36), (125, 315)


@PAINTERS.register("Drawer")
class DrawerPainter(ArmPainter):
    legend = "The hand must pull the drawer 35 cm out by its orange handle."
    view, origin = View(290, -0.3, 0.3), (115, 345)
    floor = (-0.2, 1.37), (-0.3, 0.4)

    def _caption(self, game: ArmGame) -> str:
        assert isinstance(game, Drawer)
        opening = game.opening(np.zeros(1, np.int64))[0]
        return f"{super()._caption(game)}    open {100 * opening:z.0f} of {100 * OPENED:.0f} cm"

    def _solids(self, model: Any, data: Any, without: tuple[int, ...] = ()) -> list[Shape]:
        """Only the part of the tray that is out of the cabinet can be seen."""
        cabinet, tray = model.body("cabinet").geomadr[0], model.geom("tray").id
        centre, size = data.geom_xpos[tray].copy(), model.geom_size[tray].copy()
        front = centre[0] - size[0]
        size[0] = (data.geom_xpos[cabinet, 0] - model.geom_size[cabinet, 0] - front) / 2
        centre[0] = front + size[0]
        return [
            *self._solid(model, data, cabinet),
            *self.view.box(centre, np.eye(3), size, _colour(model, tray), _EDGE),
            *super()._solids(model, data, (cabinet, tray)),
        ]


def _colour(model: Any, geom: int) -> str:
    return "#" + bytes(round(255 * float(part)) for part in model.geom_rgba[geom]).hex()
