"""The robot's colliding shapes from the side and a little above, by a camera that follows it.

The view is a shear, not a perspective, so the ground is the same few sprites at every moment.
"""

import numpy as np

from environment import Game, PeerSet, Task
from environment.common.arrays import Array
from environment.legged import LeggedForward, terrain
from environment.legged.height_map import HeightMap
from environment.physics import import_mujoco
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.scene import (
    AGENT,
    INK,
    PAPER,
    Box,
    Outline,
    Oval,
    Point,
    Scene,
    Shape,
    Text,
    stroke,
)
from evaluation.render.solids import View

_WIDTH, _HEIGHT, _BAR = 640, 380, 30
_UNIT = 160
"""Pixels in a metre."""
_ORIGIN = np.array([250, 240])
"""Where the ground beneath the torso is drawn."""
_VIEW = View(_UNIT, 0.3, 0.33)
_points = _VIEW.points
_FRAME_SECONDS = 0.04
_GROUND, _LINES, _SHADOW, _VOID = "#e9e4d8", "#d2cbb9", "#c9c2b0", "#a9c6cf"
_TERRAIN = "#8a6d3b"
_NEAR_LIMB, _FAR_LIMB = "#39465a", "#8793a6"


@PAINTERS.register("LeggedForward")
class LeggedPainter(Painter):
    legend = "The camera follows the robot, and the lines on the ground are a metre apart."

    def __init__(self, task: Task, peers: PeerSet) -> None:
        super().__init__(task, peers)
        assert task.spec.step_seconds
        self.steps_per_frame = max(round(_FRAME_SECONDS / task.spec.step_seconds), 1)
        self.frames_per_second = 1 / (self.steps_per_frame * task.spec.step_seconds)
        self._mujoco, self._data = import_mujoco(), None

    def board(self, game: Game) -> Scene:
        assert isinstance(game, LeggedForward)
        scene, (x, y) = Scene(_WIDTH, _HEIGHT), game.physics.qpos[0, :2]
        scene.add(Box(0, 0, _WIDTH, _HEIGHT, _GROUND))
        along = stroke(_LINES, 1.5, (0, 0), (_WIDTH, 0))
        across = stroke(_LINES, 1.5, *_points(np.array([[0, -3, 0], [0, 4.5, 0]])))
        for metre in range(-3, 6):
            scene.add(along, 0, _place(0, metre - y % 1)[1])
            scene.add(across, *_place(metre - x % 1, 0))
        if game.settings.scene != "file":
            scene.add(Oval(0, 0, 0.5 * _UNIT, 0.07 * _UNIT, _SHADOW), *_ORIGIN.tolist())
        if game.has_gaps:
            _add_void(scene, game.state.tracks[0], x, y)
        # Over a file's hills and stairs, the camera follows upwards and downwards too.
        z = game.physics.qpos[0, 2]
        lift = z - z.clip(0.2, 1) if game.settings.scene == "file" else 0
        beneath = (_ORIGIN + np.array([0, lift * _UNIT])).tolist()
        if game.robot.height_map:
            scene.add(_section(game.robot.height_map, x, y), *beneath)
        scene.add(self._robot(game), *beneath)
        _add_figures(scene, game)
        return scene

    def _robot(self, game: LeggedForward) -> tuple[Shape, ...]:
        robot, model = game.robot, game.robot.model
        self._data = data = self._data or self._mujoco.MjData(model)
        data.qpos[:] = game.physics.qpos[0]
        data.qpos[:2] = 0
        self._mujoco.mj_kinematics(model, data)
        # Across the torso, by where each body is jointed: a limb then keeps its order and colour.
        left = data.xmat[robot.torso, 1::3]
        joints = data.xpos[model.geom_bodyid[robot.geoms]] - data.xpos[robot.torso]
        depth = joints @ left * np.sign(left @ _VIEW.away)
        shapes = []
        for at in np.argsort(-depth, kind="stable"):
            geom = robot.geoms[at]
            limb = _FAR_LIMB if depth[at] > 0 else _NEAR_LIMB
            colour = AGENT if model.geom_bodyid[geom] == robot.torso else limb
            shapes += _VIEW.geom(model, data, geom, colour)
        return tuple(shapes)


def _add_void(scene: Scene, track: Array, x: float, y: float) -> None:
    half = terrain.HALF_WIDTH
    first, last = terrain.stretch_at(track, x - 4), terrain.stretch_at(track, x + 4)
    for gap in range(first - first % 2, last + 1, 2):
        end = terrain.edge(track, gap + 1)
        if width := min(end - terrain.edge(track, gap), 5):
            corners = [(0, half, 0), (-width, half, 0), (-width, -half, 0), (0, -half, 0)]
            scene.add(Outline(_points(np.array(corners)), _VOID), *_place(end - x, -y))
    beyond = Box(0, 0, _WIDTH, _HEIGHT, _VOID)
    scene.add(beyond, 0, min(_place(0, half - y)[1] - _HEIGHT, 0))
    scene.add(beyond, 0, max(_place(0, -half - y)[1], 0))


def _section(height_map: HeightMap, x: float, y: float) -> tuple[Shape, ...]:
    """The top of the file's terrain along the torso's line, broken where there is no ground."""
    along = np.arange(-1.6, 2.5, 0.02)
    heights = height_map.at(np.column_stack([x + along, np.full_like(along, y)]))
    line = np.column_stack([along, np.zeros_like(along), heights])
    runs = np.split(line, np.flatnonzero(np.diff(np.isfinite(heights))) + 1)
    solid = (run for run in runs if len(run) > 1 and np.isfinite(run[0, 2]))
    return tuple(stroke(_TERRAIN, 4, *_points(run)) for run in solid)


def _add_figures(scene: Scene, game: LeggedForward) -> None:
    seconds, distance = game.state.time[0] * game.step_seconds, game.state.distance[0]
    figures = [f"{seconds:.1f} s", f"{distance:z.1f} m"]
    figures.append(f"{distance / seconds if seconds else 0:z.1f} m/s so far")
    figures += [f"gaps crossed: {game.state.gaps_crossed[0]}"] * game.has_gaps
    scene.add(Box(0, 0, _WIDTH, _BAR, PAPER))
    for left, figure in zip((0, 80, 170, 330), figures, strict=False):
        scene.add(Text(left, 19, figure, 14, INK, bold=True))


def _place(x: float, y: float) -> Point:
    """Of a point on the ground, measured from beneath the torso."""
    u, v = (_ORIGIN + np.array([x, y, 0]) @ _VIEW.matrix).tolist()
    return u, v
