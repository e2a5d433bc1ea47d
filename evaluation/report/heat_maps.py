"""Heat maps whose cells are vectors, so that a saved one stays sharp at any size."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter

from environment.common.arrays import Array
from evaluation.render.scene import BAD, INK, PAPER
from evaluation.report.plotting import figure_of

_COLOURS = colormaps["viridis"].resampled(64)
_MOST_CELLS = 100
"""Along each side. More would be thinner than a line, and make a page of many megabytes."""


def draw_heat_map(
    axes: Axes,
    values: Array,
    scale: Normalize,
    is_share: bool,
    first_column: int = 0,
    label: str = "",
    **colour_bar: Any,
) -> None:
    """[rows, columns] values, with row 0 at the top. A cell of NaN stays blank."""
    means, (ys, xs) = _in_blocks(values)
    xs, ys = xs + first_column - 0.5, ys - 0.5
    if means.shape != values.shape:
        label = f"{label} (means of neighbouring cells)".strip()
    bar = figure_of(axes).colorbar(
        ScalarMappable(scale, _COLOURS),
        ax=axes,
        format=PercentFormatter(1) if is_share else None,
        label=label,
        **colour_bar,
    )
    assert bar.solids
    bar.solids.set(rasterized=False, edgecolor="face")
    bar.ax.spines[:].set_visible(False)
    cells: dict[str, list[Path]] = {}
    for row, column in np.argwhere(~np.isnan(means)):
        (left, right), (top, bottom) = xs[column : column + 2], ys[row : row + 2]
        corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        colour = cell_colours(means[row, column], scale)[0]
        cells.setdefault(colour, []).append(Path(corners, closed=True))
    for colour, paths in cells.items():
        # One shape for each colour keeps the file small, and its edge hides the seams.
        axes.add_artist(PathPatch(Path.make_compound_path(*paths), color=colour, lw=0.3))
    axes.set(xlim=(xs[0], xs[-1]), ylim=(ys[-1], ys[0]))
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def cell_colours(value: float, scale: Normalize) -> tuple[str, str]:
    """Of a cell, and of text that shows on it."""
    if np.isnan(value):
        return PAPER, INK
    shade = float(scale(value))
    return to_hex(_COLOURS(shade)), PAPER if shade <= 0.6 else INK


def label_cell(axes: Axes, x: int, y: int, text: str, value: float, scale: Normalize) -> None:
    axes.text(x, y, text, size=8, c=cell_colours(value, scale)[1], ha="center", va="center")


def lowest(scores: Array) -> Array:
    """[peers] bool: those with the lowest score. None has it if all are equal."""
    known = scores[~np.isnan(scores)]
    if not len(known):
        return np.zeros(len(scores), bool)
    is_lowest = np.isclose(scores, known.min(), rtol=1e-9, atol=1e-12)
    return np.asarray(is_lowest & (is_lowest.sum() < len(known)))


def outline(axes: Axes, x: int, y: int, width: int = 1) -> Patch:
    """Mark `width` cells from (x, y) on as a worst peer's. The result can serve a legend."""
    mark = Rectangle((x - 0.5, y - 0.5), width, 1, fill=False, ec=BAD, lw=1.6, clip_on=False)
    mark.set(path_effects=[withStroke(linewidth=3, foreground=PAPER)], in_layout=False, zorder=2.9)
    axes.add_artist(mark)
    return mark


def _in_blocks(values: Array) -> tuple[Array, list[Array]]:
    """The means of at most `_MOST_CELLS` blocks along each side, and the edges of the blocks."""
    edges = [np.append(np.arange(0, n, -(-n // _MOST_CELLS)), n) for n in values.shape]
    totals = np.stack([np.nan_to_num(values), ~np.isnan(values)])
    for axis, starts in enumerate(edges, 1):
        totals = np.add.reduceat(totals, starts[:-1], axis)
    with np.errstate(invalid="ignore"):
        return totals[0] / totals[1], edges
