"""The hunting ground. It is lit as far as the agent sees, and what it misses is dimmed."""

import re
from collections import deque

import numpy as np

from environment import Game, PeerSet, Task
from environment.common.arrays import Array
from environment.predator_prey.game import PredatorPrey
from environment.predator_prey.peers import PATHS, WAYPOINTS
from environment.predator_prey.rules import AGENTS, FIRST_TOWER, PREDATORS, RADIUS
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.scene import (
    AGENT,
    BAD,
    FAINT,
    INK,
    PAPER,
    PEER,
    Box,
    Outline,
    Oval,
    Scene,
    Shape,
    Sprite,
    Text,
    disc,
    stroke,
)

_SIDE, _UNIT = 490, 185
_DAY, _NIGHT = "#e6f2d5", "#39485a"
_COLOURS = (AGENT, PEER, "#14a38b", "#c257c9")
_TRAIL = 6
_ROCK: Sprite = (
    disc(0, 0, RADIUS[AGENTS] * _UNIT, "#9199a3", "#69727e", 1.5),
    Outline(((-24, -10), (-10, -27), (12, -25), (20, -10), (0, -2)), "#adb4bd"),
    stroke("#69727e", 1.5, (4, 24), (13, 13), (26, 10)),
)
_TOWER: Sprite = (
    Outline(((-9, 13), (-7, -5), (-10, -7), (-10, -15), (-6, -15), (-6, -11), (-2, -11), (-2, -15),
             (2, -15), (2, -11), (6, -11), (6, -15), (10, -15), (10, -7), (7, -5), (9, 13)),
            "#f0c24b", "#8a6412"),
    Box(-2.5, 4, 5, 9, "#8a6412", 2),
    disc(0, -3, 1.8, "#8a6412"),
)  # fmt: skip
_CAUGHT: Sprite = (disc(0, 0, 16, None, BAD, 2.5), stroke(BAD, 2.5, (-11, 11), (11, -11)))


@PAINTERS.register("MPE")
class HuntPainter(Painter):
    frames_per_second = 10
    legend = (
        "The agent is the blue fox, and the lines are the rabbits' paths. It sees what is in the "
        "light, and everything while it touches a tower. An arrow points to an animal out of frame."
        " Dots mark where an animal has been, and a red ring a rabbit that has been caught."
    )

    def __init__(self, task: Task, peers: PeerSet) -> None:
        super().__init__(task, peers)
        self._trail: deque[Array] = deque(maxlen=_TRAIL)

    def board(self, game: Game) -> Scene:
        assert isinstance(game, PredatorPrey)
        position = game.state.position[0]
        distance = np.linalg.norm(position - position[0], axis=1)
        at_tower = (distance[FIRST_TOWER:] < RADIUS[0] + RADIUS[FIRST_TOWER]).any()
        sight = np.inf if at_tower else game.rules.obs_radius
        places = _on_board(position)
        scene = Scene(_SIDE, _SIDE)
        scene.add(Box(0, 0, _SIDE, _SIDE, _DAY if sight > 4 else _NIGHT))
        if sight <= 4:
            scene.add(disc(0, 0, sight * _UNIT, _DAY), *places[0].tolist())
        for seat, peer in enumerate(self.peers.peers, 1):
            if isinstance(path := peer.parameters.get("path"), int):
                # Set apart, so that both show where they share a leg.
                route = _on_board(_route(path) * (0.99 + 0.02 * (seat - PREDATORS))).tolist()
                scene.add(stroke(_COLOURS[seat], 2, *map(tuple, route)), opacity=0.5)
        self._add_trails(scene, places, is_new=game.state.time[0] == 0)
        for body in reversed(range(len(position))):
            opacity = 1 if distance[body] <= sight else 0.6
            x, y = places[body].tolist()
            if not (0 < x < _SIDE and 0 < y < _SIDE):
                edge = np.clip(places[body], 12, _SIDE - 12).tolist()
                scene.add(_arrow(_COLOURS[body], x - _SIDE / 2, y - _SIDE / 2), *edge)
                continue
            scene.add(_body(body), x, y, opacity=opacity)
            if PREDATORS <= body < AGENTS and game.state.caught[0, body - PREDATORS]:
                scene.add(_CAUGHT, x, y)
        return scene

    def peer_title(self, game: Game, seat: int) -> str:
        return ("", "The orange fox", "Prey 0, the green rabbit", "Prey 1, the pink rabbit")[seat]

    def icon(self, name: str) -> Sprite:
        if match := re.fullmatch(r"path (\d)", name):
            route = (_route(int(match[1])) * (9, -9)).tolist()
            return Box(-7.2, -7.2, 14.4, 14.4, None, 0, FAINT, 2), stroke(
                INK, 2, *map(tuple, route)
            )
        if match := re.fullmatch(r"chases prey ([01])", name):
            return (disc(0, 0, 6, _COLOURS[PREDATORS + int(match[1])]),)
        return ()

    def _add_trails(self, scene: Scene, places: Array, is_new: bool) -> None:
        if is_new:
            self._trail.clear()
        for age, before in enumerate(reversed(self._trail)):
            for colour, (x, y) in zip(_COLOURS, before.tolist(), strict=False):
                scene.add(disc(0, 0, 3 - 0.35 * age, colour), x, y, opacity=0.6)
        self._trail.append(places)


def _on_board(position: Array) -> Array:
    return _SIDE / 2 + position * (_UNIT, -_UNIT)


def _route(path: int) -> Array:
    return WAYPOINTS[(path + np.arange(3)) % PATHS]


def _arrow(colour: str, x: float, y: float) -> Outline:
    heading = np.exp(1j * round(np.arctan2(y, x), 1))
    corners = (heading * np.array([10, -7 + 8j, -3, -7 - 8j])).tolist()
    return Outline(tuple((corner.real, corner.imag) for corner in corners), colour, PAPER)


def _body(body: int) -> Sprite:
    if body >= AGENTS:
        return _TOWER if body >= FIRST_TOWER else _ROCK
    colour, radius = _COLOURS[body], float(RADIUS[body] * _UNIT)
    shapes: list[Shape]
    if body >= PREDATORS:
        shapes = [Oval(x, -12, 3.2, 7.5, colour, PAPER) for x in (-4, 4)]
        number = Text(0, 4, str(body - PREDATORS), 11, PAPER, True, "middle")
        return *shapes, disc(0, 0, radius, colour, PAPER), number
    shapes = [Outline(((13 * s, -3), (13 * s, -19), (2 * s, -12)), colour, PAPER) for s in (-1, 1)]
    return (
        *shapes,
        disc(0, 0, radius, colour, PAPER),
        Outline(((-13, 2), (-5, 3), (0, 8), (5, 3), (13, 2), (9, 10), (0, 13.5), (-9, 10)), PAPER),
        *(disc(x, -1.5, 1.9, INK) for x in (-5.5, 5.5)),
        Oval(0, 8, 2.6, 2, INK),
    )
