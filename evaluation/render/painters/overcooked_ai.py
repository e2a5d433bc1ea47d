"""The classic kitchen, from above. Both cooks see all of it."""

from functools import cache

from environment import Game, PeerSet, Task
from environment.overcooked_ai import OvercookedAI
from environment.overcooked_ai.state import (
    COOK_TIME,
    DIRECTIONS,
    DISH,
    NOTHING,
    ONION,
    UNLIT,
)
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.painters import foods
from evaluation.render.painters.overcooked import HATCH_SPRITE, TILE, cook_sprite
from evaluation.render.scene import (
    AGENT,
    GOOD,
    INK,
    PAPER,
    PEER,
    Box,
    Scene,
    Shape,
    Sprite,
    disc,
    moved,
)

_MOST_WIDTH, _MOST_HEIGHT = 560, 400
_ONION, _BROTH = foods.WHOLE["onion"], "#e9b949"
_THREE_PLACES = ((0, -6), (-6, 4), (6, 4))
_STACK = ((-6, 5), (6, 5), (0, -5))
_FITTINGS: dict[str, Sprite] = {
    "P": (Box(-18, -3, 36, 6, "#39414d", 3), disc(0, 0, 15, "#5b6675", "#39414d", 2)),
    "O": (
        Box(-18, -18, 36, 36, "#b98a54", 4, "#7d5a30"),
        *(shape for place in _STACK for shape in moved(_ONION, *place, 0.65)),
    ),
    "D": tuple(shape for place in _STACK for shape in moved(foods.PLATE, *place, 0.68)),
    "S": HATCH_SPRITE,
}


@PAINTERS.register("OvercookedAI")
class ClassicKitchenPainter(Painter):
    frames_per_second = 8
    legend = (
        "The agent is the blue cook and its partner the orange one. A lit pot has a bar, which "
        "turns green when the soup is ready."
    )

    def __init__(self, task: Task, peers: PeerSet) -> None:
        super().__init__(task, peers)
        self.key = ((cook_sprite(AGENT, 0, 1), "agent"), (cook_sprite(PEER, 0, 1), "partner"))

    def board(self, game: Game) -> Scene:
        assert isinstance(game, OvercookedAI)
        kitchen, state, rows = game.kitchen, game.state, game.settings.layout.rows
        tile = min(_MOST_WIDTH // len(rows[0]), _MOST_HEIGHT // len(rows))
        scene = Scene(tile * len(rows[0]), tile * len(rows))
        scene.add(_kitchen(tuple(rows)), scale=tile / TILE)

        def draw(sprite: Sprite, cell: int) -> None:
            x, y = divmod(int(cell), kitchen.height)
            scene.add(sprite, (x + 0.5) * tile, (y + 0.5) * tile, tile / TILE)

        for cell in kitchen.pots:
            if onions := int(state.contents[0, cell]):
                draw(_in_pot(onions, int(state.clock[0, cell])), cell)
        for cell in kitchen.counters:
            if thing := int(state.contents[0, cell]):
                draw(_thing(thing), cell)
        agent = game.settings.player_id ^ state.swapped[0]
        for cook in range(2):
            colour, facing = AGENT if cook == agent else PEER, DIRECTIONS[state.facing[0, cook]]
            draw(_cook(colour, *facing, int(state.held[0, cook])), state.cell[0, cook])
        return scene

    def peer_title(self, game: Game, seat: int) -> str:
        return "Its partner's role"


@cache
def _kitchen(rows: tuple[str, ...]) -> Sprite:
    shapes: list[Shape] = []
    for row, letters in enumerate(rows):
        for column, letter in enumerate(letters):
            x, y = column * TILE, row * TILE
            if letter in ".12":
                shapes.append(Box(x, y, TILE, TILE, ("#fbf4e6", "#f3e8d2")[(row + column) % 2]))
                continue
            shapes += [Box(x, y, TILE, TILE, "#b4bfcd"), Box(x + 1, y + 1, 38, 38, "#d7dee7", 3)]
            shapes += moved(_FITTINGS.get(letter, ()), x + TILE / 2, y + TILE / 2)
    return tuple(shapes)


def _onions(count: int) -> Sprite:
    return tuple(shape for place in _THREE_PLACES[:count] for shape in moved(_ONION, *place, 0.42))


@cache
def _thing(thing: int) -> Sprite:
    if thing <= DISH:
        return _ONION if thing == ONION else foods.PLATE
    return *foods.PLATE, disc(0, 0, 12.5, _BROTH), *_onions(thing - DISH)


@cache
def _in_pot(onions: int, ticks: int) -> Sprite:
    if ticks == UNLIT:
        return _onions(onions)
    bar = Box(-15, 13, 30 * ticks / COOK_TIME, 5, GOOD if ticks == COOK_TIME else PEER)
    return disc(0, 0, 13, _BROTH), *_onions(onions), Box(-16, 12, 32, 7, PAPER, 1, INK, 0.7), bar


@cache
def _cook(colour: str, dx: int, dy: int, held: int) -> Sprite:
    hands = 11 * dx + 11 * abs(dy), 9 + 3 * dy
    return cook_sprite(colour, dx, dy) + (
        () if held == NOTHING else moved(_thing(held), *hands, 0.6)
    )
