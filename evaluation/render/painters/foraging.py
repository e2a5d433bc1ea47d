"""The foraging grid. It is lit as far as the agent sees, and what it misses is dimmed."""

import numpy as np

from environment import Game
from environment.foraging.game import Foraging
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.scene import (
    AGENT,
    INK,
    PAPER,
    PEER,
    Box,
    Oval,
    Scene,
    Sprite,
    Text,
    disc,
    stroke,
)

_SIDE, _TILE = 490, 70
"""Sprites are drawn for a tile of this size, and scaled to the grid."""
_DAY, _NIGHT, _LINE = "#e6f2d5", "#39485a", "#8fa57a66"
_APPLE: Sprite = (
    stroke("#6b4423", 3, (0, -14), (2, -26)),
    Oval(10, -23, 7.5, 3.8, "#4caf50", "#2e7d32"),
    *(Oval(x, 3, 17.5, 21.5, "#a81f1a") for x in (-7, 7)),
    *(Oval(x, 3, 16, 20, "#e5392f") for x in (-7, 7)),
    Oval(-15, -4, 2.5, 5, "#ff9d8f"),
)


@PAINTERS.register("Foraging")
class ForagingPainter(Painter):
    frames_per_second = 4
    legend = (
        "The agent is blue and its peers are orange. Numbers are levels: an apple goes when the "
        "levels of those who load beside it add up to its own. What the agent misses is dimmed."
    )

    def board(self, game: Game) -> Scene:
        assert isinstance(game, Foraging)
        eye = self.viewer or 0
        size, sight = game.rules.size, game.settings.sight_of(eye)
        players, foods = game.state.players[0], game.state.foods[0]
        tile = _SIDE / size
        top, left = corner = np.maximum(players[eye, :2] - sight, 0).tolist()
        height, width = (np.minimum(players[eye, :2] + sight + 1, size) - corner).tolist()
        scene = Scene(_SIDE, _SIDE)
        scene.add(Box(0, 0, _SIDE, _SIDE, _NIGHT))
        scene.add(Box(0, 0, width * tile, height * tile, _DAY), left * tile, top * tile)
        scene.add(_grid_lines(size))
        # Players can show beyond the light, so the observation itself says what is seen.
        obs = game.observe(np.array([0]), eye)[0, : 3 * (len(foods) + len(players))]
        seen = (obs.reshape(-1, 3) + np.array([top, left, 0])).tolist()
        things = [(_apple(food[2]), food) for food in foods.tolist() if food[2]]
        for seat, player in reversed(list(enumerate(players.tolist()))):
            ring = (Box(-27, -30, 54, 60, None, 19, INK, 3),) * (seat == self.viewer)
            things.append(((*_player(PEER if seat else AGENT, player[2]), *ring), player))
        for sprite, thing in things:
            if self.viewer is not None and thing not in seen:
                continue
            x, y = (thing[1] + 0.5) * tile, (thing[0] + 0.5) * tile
            scene.add(sprite, x, y, tile / _TILE, opacity=1 if thing in seen else 0.55)
        return scene

    def peer_title(self, game: Game, seat: int) -> str:
        return "The orange forager" if len(game.seats) == 2 else f"Orange forager {seat}"


def _grid_lines(size: int) -> Sprite:
    places = [line * _SIDE / size for line in range(1, size)]
    return (
        *(stroke(_LINE, 1, (at, 0), (at, _SIDE)) for at in places),
        *(stroke(_LINE, 1, (0, at), (_SIDE, at)) for at in places),
    )


def _apple(level: int) -> Sprite:
    return *_APPLE, Text(0, 12, str(level), 25, PAPER, True, "middle")


def _player(colour: str, level: int) -> Sprite:
    return (
        Box(-23, -26, 46, 52, colour, 15, PAPER, 2),
        *(disc(x, -12, 6, PAPER) for x in (-9, 9)),
        *(disc(x, -11, 2.8, INK) for x in (-9, 9)),
        Text(0, 19, str(level), 25, PAPER, True, "middle"),
    )
