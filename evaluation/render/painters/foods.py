"""The kitchen's foods, whole and chopped, each about 30 across."""

import math

from evaluation.render.scene import Box, Outline, Oval, Sprite, disc, moved, stroke

_LEAF, _DARK_LEAF = "#4caf50", "#2e7d32"


def _star(x: float, y: float, outer: float, inner: float, fill: str) -> Outline:
    turns = [(math.pi * (corner / 5 - 0.5), (outer, inner)[corner % 2]) for corner in range(10)]
    return Outline(tuple((x + r * math.cos(a), y + 0.7 * r * math.sin(a)) for a, r in turns), fill)


def _cluster(places: list[tuple[float, float, float]], fill: str, edge: str) -> Sprite:
    """Discs with one outline round them all."""
    return (
        *(disc(x, y, radius + 1, edge) for x, y, radius in places),
        *(disc(x, y, radius, fill) for x, y, radius in places),
    )


WHOLE: dict[str, Sprite] = {
    "tomato": (
        Oval(0, 1.5, 12.5, 11, "#e5392f", "#a81f1a"),
        Oval(-6, -1, 2, 3, "#ff9d8f"),
        _star(0, -7.5, 8, 3, _DARK_LEAF),
        stroke(_DARK_LEAF, 2, (0, -8), (1.5, -13)),
    ),
    "lettuce": (
        *_cluster([(-7, -3, 6), (0, -7, 6), (7, -3, 6), (6, 5, 7), (-6, 5, 7)],
                  "#8fd14f", "#4f9a2b"),
        Oval(0, 2, 7.5, 9, "#cdf08f", "#6db33a"),
        stroke("#6db33a", 1.1, (0, 10), (0, -3)),
        stroke("#6db33a", 1.1, (-4, 0), (0, 4), (4, 0)),
    ),
    "onion": (
        Outline(((-6, -5), (-1.5, -11), (-2.5, -15), (0, -13), (3, -15), (2, -11), (6, -5)),
                "#a855b0", "#6b2a74"),
        stroke("#c9a66b", 1.3, (-3, 14.5), (0, 11), (3, 14.5)),
        Oval(0, 2.5, 11.5, 10, "#a855b0", "#6b2a74"),
        Oval(0, 2.5, 6.5, 9.3, "#bd74c4", "#e0b3e4", 0.9),
        Oval(0, 2.5, 2, 9.3, None, "#e0b3e4", 0.9),
    ),
    "carrot": (
        stroke(_LEAF, 3, (7, -14), (6, -6), (14, -7)),
        stroke(_DARK_LEAF, 3, (6, -6), (13, -13)),
        Outline(((-13, 13), (-9, 4), (0, -8), (4, -8), (8, -4), (8, 0), (-4, 9)),
                "#fb8c1e", "#c25e00"),
        stroke("#c25e00", 1, (-3, -3.5), (0, -0.5)),
        stroke("#c25e00", 1, (-3, 3), (-0.5, 5.5)),
        stroke("#c25e00", 1, (-8, 3), (-6, 5)),
    ),
    "potato": (
        *_cluster([(-5, 3, 8), (0, 0, 9), (5.5, -2, 7.5)], "#c99655", "#85582a"),
        *(Oval(x, y, 1.4, 1, "#85582a") for x, y in [(-7, 3), (-1, -4), (1, 4), (7, -2)]),
    ),
    "broccoli": (
        Outline(((-3.5, 14), (-3, 6), (-8, 0), (8, 0), (3, 6), (3.5, 14)), "#a9d47a", "#5c9440"),
        *_cluster([(-8, -2, 5.5), (-4, -8, 5.5), (4, -8, 5.5), (8, -2, 5.5), (0, -2, 6)],
                  "#238542", "#14532d"),
        *(disc(x, y, 1.5, "#52b56b") for x, y in [(-8, -3), (-3, -9), (4, -8), (8, -2), (0, -2)]),
    ),
}  # fmt: skip

_PIECES: dict[str, Sprite] = {
    "tomato": (disc(0, 0, 6, "#ff7a63", "#b9221c", 1.6), _star(0, 0, 4, 1.5, "#ffd9a0")),
    "lettuce": (Oval(0, 0, 7, 4.5, "#b5e66e", "#4f9a2b"), stroke("#4f9a2b", 1, (-4, 0), (4, 0))),
    "onion": (disc(0, 0, 6, "#f7e9f8", "#8a3b94", 1.7), disc(0, 0, 2.8, None, "#bd74c4", 1.2)),
    "carrot": (disc(0, 0, 5.5, "#fb8c1e", "#c25e00"), disc(0, 0, 2.3, "#ffc477")),
    "potato": (Box(-5, -5, 10, 10, "#f5dc8c", 2, "#a8793a"),),
    "broccoli": (
        Box(-1.5, 0, 3, 6.5, "#a9d47a", 1, "#5c9440", 0.7),
        *_cluster([(-3, -1, 2.8), (0, -3, 3), (3, -1, 2.8)], "#238542", "#14532d"),
    ),
}

PLATE: Sprite = (disc(0, 0, 16, "#ffffff", "#9aa5b4"), disc(0, 0, 11.5, "#f1f5f9", "#d5dce5"))


CHOPPED: dict[str, Sprite] = {
    food: (*moved(piece, 0, -6), *moved(piece, -6.5, 4), *moved(piece, 6.5, 5))
    for food, piece in _PIECES.items()
}
