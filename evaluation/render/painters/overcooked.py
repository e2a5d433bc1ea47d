"""The kitchen, from above. Rooms that the agent is not in are dimmed."""

from functools import cache

import numpy as np

from environment import Game, PeerSet, Task
from environment.overcooked.game import Overcooked
from environment.overcooked.kitchen import BOARD, DELIVERY, FLOOR
from environment.overcooked.state import DOWN, KINDS, LEFT, PLATE, RIGHT, UP
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.painters import foods
from evaluation.render.scene import (
    AGENT,
    INK,
    PEER,
    Box,
    Outline,
    Oval,
    Scene,
    Shape,
    Sprite,
    disc,
    moved,
    stroke,
)

TILE = 40
_HALF = TILE / 2
_FACING = {LEFT: (-1, 0), RIGHT: (1, 0), DOWN: (0, 1), UP: (0, -1)}
_SKIN, _SHADE = "#f6cfa8", "#141c33"

_CUTTING_BOARD: Sprite = (
    Box(-17, -16, 34, 32, "#e3b271", 5, "#96652b"),
    Outline(((9, -12), (14, -8), (14, 4), (9, 4)), "#f2f5f8", "#77828f", 0.8),
    Box(10.5, 4, 3.5, 9, "#3d2b1f", 1.5),
)
HATCH_SPRITE: Sprite = (
    Box(-18, -18, 36, 36, "#1f9d62", 5),
    disc(0, -8, 2, "#ffffff"),
    Outline(((-11, 5), (-10, 0), (-7, -4), (-3, -6.5), (3, -6.5), (7, -4), (10, 0), (11, 5)),
            "#ffffff"),
    Box(-14, 6.5, 28, 3, "#ffffff", 1.5),
)  # fmt: skip


@PAINTERS.register("Overcooked")
class KitchenPainter(Painter):
    frames_per_second = 6
    legend = (
        "The agent is the blue cook and its partner the orange one. "
        "The dimmed part of the kitchen is out of the agent's sight. A cook's small arrow shows "
        "where it faces. Food is chopped on the wooden boards, and served at the green hatch."
    )

    def __init__(self, task: Task, peers: PeerSet) -> None:
        super().__init__(task, peers)
        unseen = (Box(-13, -13, 26, 26, "#86868a", 3),)
        self.key = (
            (cook_sprite(AGENT, 0, 1), "agent"),
            (cook_sprite(PEER, 0, 1), "partner"),
            (unseen, "out of sight"),
        )

    def board(self, game: Game) -> Scene:
        assert isinstance(game, Overcooked)
        layout, state = game.layout, game.state
        scene = Scene(layout.width * TILE, layout.height * TILE)
        scene.add(_kitchen(tuple(layout.tile.tolist()), layout.width))

        def centre(cell: int) -> tuple[float, float]:
            return (int(cell) % layout.width + 0.5) * TILE, (int(cell) // layout.width + 0.5) * TILE

        for cell in np.flatnonzero(state.lying[0] >= 0).tolist():
            scene.add(_item(game, state.lying[0, cell]), *centre(cell))
        for cook in np.argsort(state.cook[0]):
            (x, y), (dx, dy) = centre(state.cook[0, cook]), _FACING[state.facing[0, cook]]
            scene.add(cook_sprite(PEER if cook else AGENT, dx, dy), x, y)
            if (held := state.held[0, cook]) >= 0:
                scene.add(_item(game, held), x + 14 * dx + 11 * abs(dy), y + 9 + 4 * dy, scale=0.75)
        hidden = np.flatnonzero(layout.room != layout.room[state.cook[0, 0]])
        if len(hidden):
            scene.add(_shade(tuple(hidden.tolist()), layout.width), opacity=0.5)
        return scene

    def peer_title(self, game: Game, seat: int) -> str:
        return "The dish that its partner wants"

    def icon(self, name: str) -> Sprite:
        dish = name.split(" + ")
        if not all(food in foods.WHOLE for food in dish):
            return ()
        places = zip(dish, (-9, 9), strict=False)
        return tuple(s for food, x in places for s in moved(foods.WHOLE[food], x, 0, 0.6))


def _item(game: Overcooked, item: int) -> Sprite:
    kinds, state = [KINDS[kind] for kind in game.layout.kind], game.state
    if item != PLATE:
        return (foods.CHOPPED if state.chopped[0, item] else foods.WHOLE)[kinds[item]]
    plated = [kinds[food] for food in np.flatnonzero(state.plated[0])]
    sprite = foods.PLATE
    for number, food in enumerate(plated):
        spread, angle = 6 * (len(plated) > 1), 2 * np.pi * number / len(plated) + 0.5
        sprite += moved(foods.CHOPPED[food], spread * np.cos(angle), spread * np.sin(angle), 0.66)
    return sprite


@cache
def _kitchen(tiles: tuple[int, ...], width: int) -> Sprite:
    shapes: list[Shape] = []
    for cell, tile in enumerate(tiles):
        row, column = divmod(cell, width)
        x, y = column * TILE, row * TILE
        if tile == FLOOR:
            shapes.append(Box(x, y, TILE, TILE, ("#fbf4e6", "#f3e8d2")[(row + column) % 2]))
            if tiles[cell - width] != FLOOR:
                shapes.append(Box(x, y, TILE, 4, "#8e9bad"))
            continue
        shapes += [Box(x, y, TILE, TILE, "#b4bfcd"), Box(x + 1, y + 1, 38, 38, "#d7dee7", 3)]
        if fitting := {BOARD: _CUTTING_BOARD, DELIVERY: HATCH_SPRITE}.get(tile):
            shapes += moved(fitting, x + _HALF, y + _HALF)
    return tuple(shapes)


@cache
def _shade(cells: tuple[int, ...], width: int) -> Sprite:
    corners = (divmod(cell, width) for cell in cells)
    # They overlap a little, or a browser would show seams between them.
    return tuple(Box(x * TILE, y * TILE, TILE + 0.5, TILE + 0.5, _SHADE) for y, x in corners)


@cache
def cook_sprite(colour: str, dx: int, dy: int) -> Sprite:
    """A cook who faces (dx, dy), with a pointer to the cell that it would work on."""
    tip, base = (20 * dx, 6 * abs(dx) + 23 * dy), (15 * dx, 6 * abs(dx) + 19 * dy)
    wings = [(base[0] + 4 * side * dy, base[1] + 4 * side * dx) for side in (-1, 1)]
    shapes: list[Shape] = [
        Outline((tip, *wings), colour),
        Oval(0, 15, 12, 3.5, "#d9cbb0"),
        Box(-11, 1, 22, 15, colour, 6),
    ]
    if dy < 0:
        shapes += [stroke("#ffffff", 1.5, (-10, 10), (10, 10)), disc(0, -2, 8, "#6b4630")]
    else:
        shapes += [Box(-5 + 4 * dx, 7, 10, 9, "#ffffff", 2), disc(0, -2, 8, _SKIN, "#c99a6c", 0.7)]
        shapes += [disc(3.2 * dx + eye, -1.2, 1.25, INK) for eye in (-2.8, 2.8)]
        shapes.append(stroke("#b5563c", 0.9, (3 * dx - 2, 2.4), (3 * dx, 3.3), (3 * dx + 2, 2.4)))
    puffs = [(-5.5, -12), (0, -14), (5.5, -12)]
    shapes += [disc(x, y, 5.2, "#8e9bad") for x, y in puffs]
    shapes.append(Box(-7, -11, 14, 5.5, "#ffffff", 1, "#8e9bad", 0.8))
    shapes += [disc(x, y, 4.4, "#ffffff") for x, y in puffs]
    return tuple(shapes)
