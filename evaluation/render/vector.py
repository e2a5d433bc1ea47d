"""Scenes as SVG: each sprite is defined once, and a scene lists where they stand."""

from functools import lru_cache
from itertools import islice

from markupsafe import Markup

from evaluation.render.scene import Box, Oval, Scene, Shape, Sprite, Stamp, Text


class SpriteSheet:
    """Numbers the sprites and stamps of many scenes."""

    def __init__(self) -> None:
        self._sprites: dict[Sprite, int] = {}
        self._stamps: dict[Stamp, int] = {}
        self.stamps: list[list[float]] = []
        """Each one's sprite number, x, y, scale and opacity."""
        self._defined = 0
        # Painters keep their large sprites, which are far quicker to find by identity than by hash.
        self._first_seen: dict[int, tuple[int, Sprite]] = {}

    def enter(self, scene: Scene) -> list[int]:
        """The scene as indices into `stamps`."""
        return [self._number(stamp) for stamp in scene.stamps]

    def definitions(self) -> Markup:
        """SVG groups with the ids `sprite-0`, `sprite-1` and so on."""
        return self._definitions(0)

    def new_definitions(self) -> Markup:
        """Those that this has not given before, for a page that gets scenes one by one."""
        first, self._defined = self._defined, len(self._sprites)
        return self._definitions(first)

    def number(self, sprite: Sprite) -> int:
        if known := self._first_seen.get(id(sprite)):
            return known[0]
        count = len(self._sprites)
        if (number := self._sprites.setdefault(sprite, count)) == count:
            self._first_seen[id(sprite)] = number, sprite
        return number

    def place(self, stamp: Stamp) -> list[float]:
        """In the form of `stamps`, to which it is not added."""
        return [self.number(stamp.sprite), stamp.x, stamp.y, stamp.scale, stamp.opacity]

    def _definitions(self, first: int) -> Markup:
        group, nothing = Markup('<g id="sprite-{}">{}</g>'), Markup()
        return nothing.join(
            group.format(number, _elements(sprite))
            for sprite, number in islice(self._sprites.items(), first, None)
        )

    def _number(self, stamp: Stamp) -> int:
        number = self._stamps.setdefault(stamp, len(self.stamps))
        if number == len(self.stamps):
            self.stamps.append(self.place(stamp))
        return number


@lru_cache(maxsize=1024)  # Each of a server's matches needs the same ones.
def _elements(sprite: Sprite) -> Markup:
    return Markup().join(map(_element, sprite))


def _element(shape: Shape) -> Markup:
    values: dict[str, float | str | None]
    if isinstance(shape, Text):
        values = {"x": shape.x, "y": shape.y, "font-size": shape.size, "fill": shape.fill}
        values |= {"font-weight": 600 if shape.bold else None, "text-anchor": shape.anchor}
        return Markup("<text{}>{}</text>").format(_attributes(values), shape.text)
    if isinstance(shape, Box):
        tag, values = "rect", {"x": shape.x, "y": shape.y, "rx": shape.radius}
        values |= {"width": shape.width, "height": shape.height}
    elif isinstance(shape, Oval):
        tag, values = "ellipse", {"cx": shape.x, "cy": shape.y, "rx": shape.rx, "ry": shape.ry}
    else:
        tag = "polygon" if shape.fill else "polyline"
        values = {"points": " ".join(f"{x:.4g},{y:.4g}" for x, y in shape.points)}
    values["fill"] = shape.fill or "none"
    if shape.edge:
        values |= {"stroke": shape.edge, "stroke-width": shape.line}
    return Markup("<{}{}/>").format(tag, _attributes(values))


def _attributes(values: dict[str, float | str | None]) -> Markup:
    return Markup().join(
        Markup(' {}="{}"').format(name, value if isinstance(value, str) else f"{value:.4g}")
        for name, value in values.items()
        if value is not None
    )
