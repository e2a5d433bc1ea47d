"""The crane from above and in front, with the payload's track on the floor."""

from collections import deque

import numpy as np

from environment import Game, PeerSet, Task
from environment.crane.game import GOAL_RADIUS, Crane
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.scene import (
    AGENT,
    GOOD,
    INK,
    PAPER,
    PEER,
    Box,
    Outline,
    Oval,
    Point,
    Scene,
    disc,
    stroke,
)

_WIDTH, _HEIGHT = 520, 310
_PIXELS, _SLANT, _DEPTH = 290, 0.3, 0.45
"""Pixels in a metre; how far a metre of y moves a point to the right, and upwards."""
_REACH, _CLEARANCE, _LONGEST_ROPE = 0.65, 0.07, 0.36
"""Half the frame's side, and the room beneath the payload. A longer rope shrinks the picture."""
_STEEL, _FLOOR, _GRID = "#8d97a6", "#eef1f5", "#dde2ea"
_TRACK = 160
_TROLLEY = (Box(-15, -9, 30, 16, AGENT, 3, PAPER), disc(0, 5, 2.5, INK))
_PAYLOAD = (disc(0, 0, 9, PEER, "#a84f14", 1.2), disc(-3, -3, 2.5, "#ffd2b0"))


@PAINTERS.register("Crane")
class CranePainter(Painter):
    frames_per_second = 20
    legend = "The orange payload must come to rest above the green ring. Dots mark its track."

    def __init__(self, task: Task, peers: PeerSet) -> None:
        super().__init__(task, peers)
        self._track: deque[Point] = deque(maxlen=_TRACK)

    def board(self, game: Game) -> Scene:
        assert isinstance(game, Crane)
        goal, rope = game.state.start[0, :2] / 2, game.state.start[0, 2]
        # The middle of the floor lies halfway between the start and the goal.
        x, y = game.physics.qpos[0, :2] - goal
        load, top = game.payload[0, :2] - goal, rope + _CLEARANCE
        unit = _PIXELS * min(1, _LONGEST_ROPE / rope)

        def at(x: float, y: float, z: float = 0) -> Point:
            right, up = unit * (x + _SLANT * y), unit * (_DEPTH * y + z)
            return round(float(_WIDTH / 2 + right), 1), round(float(_HEIGHT - 92 - up), 1)

        if game.state.time[0] == 0:
            self._track.clear()
        self._track.append(at(*load))
        scene, ends = Scene(_WIDTH, _HEIGHT), (-_REACH, _REACH)
        corners = [(a * _REACH, b * _REACH) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
        marks = np.arange(-0.5, 0.6, 0.25)
        scene.add(
            (
                Outline(tuple(at(*corner) for corner in corners), _FLOOR),
                *(stroke(_GRID, 1, *(at(mark, end) for end in ends)) for mark in marks),
                *(stroke(_GRID, 1, *(at(end, mark) for end in ends)) for mark in marks),
            )
        )
        far, near = (
            stroke(_STEEL, 3, *(at(a * _REACH, end, z) for a, z in _gate(top)))
            for end in ends[::-1]
        )
        scene.add(far)
        radius = unit * GOAL_RADIUS + 7
        scene.add(Oval(0, 0, radius, radius * _DEPTH, "#c9eeda", GOOD, 2), *at(*goal))
        for place in self._track:
            scene.add(disc(0, 0, 1.5, PEER), *place, opacity=0.6)
        scene.add(Oval(0, 0, 8, 8 * _DEPTH, INK), *at(*load), opacity=0.3)
        if abs(x) < _REACH and abs(y) < _REACH:
            hook, payload = at(x, y, top), at(load[0], load[1], top + game.payload[0, 2])
            offset = (round(payload[0] - hook[0]), round(payload[1] - hook[1]))
            scene.add(stroke(INK, 1.4, (0, 0), offset), *hook)
            scene.add(_PAYLOAD, *payload)
            half = (unit * _SLANT * _REACH, -unit * _DEPTH * _REACH)
            scene.add(stroke("#5b6676", 5, (-half[0], -half[1]), half), *at(x, 0, top))
            scene.add(_TROLLEY, *hook)
        scene.add(near, opacity=0.55)
        return scene


def _gate(height: float) -> list[Point]:
    """A rail on its two posts, as sides and heights."""
    return [(-1, 0), (-1, height), (1, height), (1, 0)]
