"""Scenes as pixels."""

import math
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from evaluation.render.scene import PAPER, Box, Outline, Oval, Scene, Shape, Sprite, Text

# Pillow draws hard edges, so sprites are drawn this much larger and then reduced.
_OVERSAMPLING = 4
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}


def rasterise(scene: Scene, scale: float = 1) -> Image.Image:
    size = round(scene.width * scale), round(scene.height * scale)
    canvas = scene.photo.resize(size) if scene.photo else Image.new("RGB", size, PAPER)
    for stamp in scene.stamps:
        image, left, top = _sprite_image(stamp.sprite, stamp.scale * scale, stamp.opacity)
        canvas.paste(image, (round(stamp.x * scale) + left, round(stamp.y * scale) + top), image)
    return canvas


def shorten(text: str, width: float, size: float, bold: bool = False) -> str:
    """`text` on one line, cut to fit. Browsers' fonts are no wider than the one measured."""
    text, font = " ".join(text.split()), _font(size, bold)
    if font.getlength(text) <= width:
        return text
    text = text[:200]
    while text and font.getlength(text + "…") > width:
        text = text[:-1]
    return text + "…"


@cache
def _font(size: float, bold: bool) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", name), size)


@lru_cache(maxsize=1024)
def _sprite_image(sprite: Sprite, scale: float, opacity: float) -> tuple[Image.Image, int, int]:
    """The sprite, and the position of its top left corner."""
    lefts, tops, rights, bottoms = zip(*map(_bounds, sprite), strict=True)
    left, top = math.floor(min(lefts) * scale) - 1, math.floor(min(tops) * scale) - 1
    right, bottom = math.ceil(max(rights) * scale) + 1, math.ceil(max(bottoms) * scale) + 1
    image = Image.new("RGBA", ((right - left) * _OVERSAMPLING, (bottom - top) * _OVERSAMPLING))
    for shape in sprite:
        # Drawing replaces pixels, so what is translucent needs a layer of its own to blend.
        colours = (shape.fill, getattr(shape, "edge", None))
        blends = any(len(colour or "") > len("#rrggbb") for colour in colours)
        layer = Image.new("RGBA", image.size) if blends else image
        _draw(ImageDraw.Draw(layer), shape, scale * _OVERSAMPLING, left / scale, top / scale)
        if blends:
            image.alpha_composite(layer)
    image = image.reduce(_OVERSAMPLING)
    if opacity < 1:
        image.putalpha(image.getchannel("A").point(lambda alpha: round(alpha * opacity)))
    return image, left, top


def _bounds(shape: Shape) -> tuple[float, float, float, float]:
    """The box round a shape. As in SVG, half of an edge lies outside."""
    if isinstance(shape, Text):
        font = _font(shape.size * _OVERSAMPLING, shape.bold)
        box = font.getbbox(shape.text, anchor=_ANCHORS[shape.anchor])
        left, top, right, bottom = (side / _OVERSAMPLING for side in box)
        return shape.x + left - 1, shape.y + top - 1, shape.x + right + 1, shape.y + bottom + 1
    if isinstance(shape, Box):
        xs, ys = [shape.x, shape.x + shape.width], [shape.y, shape.y + shape.height]
    elif isinstance(shape, Oval):
        xs, ys = [shape.x - shape.rx, shape.x + shape.rx], [shape.y - shape.ry, shape.y + shape.ry]
    else:
        xs, ys = [x for x, _ in shape.points], [y for _, y in shape.points]
    half = shape.line / 2 if shape.edge else 0
    return min(xs) - half, min(ys) - half, max(xs) + half, max(ys) + half


def _draw(pen: ImageDraw.ImageDraw, shape: Shape, zoom: float, left: float, top: float) -> None:
    def pixel(x: float, y: float) -> tuple[float, float]:
        return (x - left) * zoom, (y - top) * zoom

    if isinstance(shape, Text):
        font = _font(shape.size * zoom, shape.bold)
        pen.text(pixel(shape.x, shape.y), shape.text, shape.fill, font, _ANCHORS[shape.anchor])
        return
    line = max(round(shape.line * zoom), 1)
    if isinstance(shape, Outline):
        points = [pixel(*point) for point in shape.points]
        if shape.fill:
            pen.polygon(points, shape.fill)
            points.append(points[0])
        if shape.edge:
            pen.line(points, shape.edge, line)
            for point in points:
                pen.circle(point, (line - 1) / 2, shape.edge)
        return
    x0, y0, x1, y1 = _bounds(shape)
    box = [round(side) for side in (*pixel(x0, y0), *pixel(x1, y1))]
    box[2:] = max(box[2] - 1, box[0]), max(box[3] - 1, box[1])
    if isinstance(shape, Oval):
        pen.ellipse(box, shape.fill, shape.edge, line)
    else:
        pen.rounded_rectangle(box, round(shape.radius * zoom), shape.fill, shape.edge, line)
