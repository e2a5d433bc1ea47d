"""Pictures as plain shapes, which become both pixels and SVG.

Units are pixels at scale 1, with y downwards. Colours are `#rrggbb` or `#rrggbbaa`.
"""

from dataclasses import dataclass, field
from typing import Literal

from PIL.Image import Image

INK, MUTED, FAINT, PAPER = "#1f2937", "#667085", "#e6e9ef", "#ffffff"
AGENT, PEER, GOOD, BAD = "#2f6fde", "#e8772e", "#1f9d62", "#d64545"

Point = tuple[float, float]


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    fill: str | None
    radius: float = 0
    edge: str | None = None
    line: float = 1


@dataclass(frozen=True)
class Oval:
    x: float
    y: float
    rx: float
    ry: float
    fill: str | None
    edge: str | None = None
    line: float = 1


@dataclass(frozen=True)
class Outline:
    """A polygon if it has a fill, and otherwise an open line."""

    points: tuple[Point, ...]
    fill: str | None
    edge: str | None = None
    line: float = 1


@dataclass(frozen=True)
class Text:
    """`y` is the baseline."""

    x: float
    y: float
    text: str
    size: float = 13
    fill: str = INK
    bold: bool = False
    anchor: Literal["start", "middle", "end"] = "start"


Shape = Box | Oval | Outline | Text
Sprite = tuple[Shape, ...]
"""Shapes that move together. Equal sprites are drawn, and stored in a page, only once."""


@dataclass(frozen=True)
class Stamp:
    sprite: Sprite
    x: float = 0
    y: float = 0
    scale: float = 1
    opacity: float = 1


@dataclass
class Scene:
    width: float
    height: float
    stamps: list[Stamp] = field(default_factory=list)
    photo: Image | None = None
    """A frame that an outside environment drew, beneath the stamps. Pages leave it out."""

    def add(
        self,
        sprite: Sprite | Shape,
        x: float = 0,
        y: float = 0,
        scale: float = 1,
        opacity: float = 1,
    ) -> None:
        shapes = sprite if isinstance(sprite, tuple) else (sprite,)
        self.stamps.append(Stamp(shapes, round(x, 1), round(y, 1), scale, opacity))

    def include(self, other: "Scene", x: float, y: float) -> None:
        for stamp in other.stamps:
            self.add(stamp.sprite, stamp.x + x, stamp.y + y, stamp.scale, stamp.opacity)


def disc(
    x: float, y: float, radius: float, fill: str | None, edge: str | None = None, line: float = 1
) -> Oval:
    return Oval(x, y, radius, radius, fill, edge, line)


def stroke(colour: str, line: float, *points: Point) -> Outline:
    return Outline(points, None, colour, line)


def moved(sprite: Sprite, x: float, y: float, scale: float = 1) -> Sprite:
    """Shapes, but no text, in another place and size, to be part of a larger sprite."""

    def move(shape: Shape) -> Shape:
        if isinstance(shape, Outline):
            points = tuple((x + scale * px, y + scale * py) for px, py in shape.points)
            return Outline(points, shape.fill, shape.edge, shape.line * scale)
        assert isinstance(shape, Box | Oval)
        at, line = (x + scale * shape.x, y + scale * shape.y), shape.line * scale
        if isinstance(shape, Oval):
            return Oval(*at, shape.rx * scale, shape.ry * scale, shape.fill, shape.edge, line)
        size = shape.width * scale, shape.height * scale
        return Box(*at, *size, shape.fill, shape.radius * scale, shape.edge, line)

    return tuple(map(move, sprite))


def signed(number: float) -> str:
    """A reward or return, in few characters."""
    digits = 0 if abs(number) >= 100 or round(number, 3) == round(number) else 1
    return f"{number:+,.{digits}f}".replace("-", "−") if round(number, digits) else "0"
