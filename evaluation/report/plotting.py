"""The look that the report's charts share, and how one becomes part of a page."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evaluation.render.scene import FAINT, INK, MUTED

COLOURS = ("#2f6fde", "#e8772e", "#1f9d62", "#c257c9", "#d64545",
           "#17a8bd", "#8c6239", "#b0a312", "#5b4bc4", "#ee7fae")  # fmt: skip
WIDTH, HEIGHT = 4.7, 3.0
"""In inches: about a column of a paper, and legible on a phone."""
_LEGEND_ROW, _LEGEND_CHARACTERS = 0.17, 78
_LONGEST_LABEL = 32
_STYLE: dict[str, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.5,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": "#b8bfcb",
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup


@contextmanager
def chart_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, so it matters little what the measuring font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def clip(text: str, length: int = _LONGEST_LABEL) -> str:
    """Without its middle if it is long, because names tend to differ at their ends."""
    text, half = " ".join(text.split()), length // 2
    return text if len(text) <= length else f"{text[: half - 1]}…{text[-half:]}"


def new_axes(title: str, x_label: str, height: float = HEIGHT) -> Axes:
    axes = Figure((WIDTH, height)).add_subplot()
    axes.set(title=title, xlabel=x_label)
    return axes


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure
    return figure


def finish(axes: Axes, title: str, legend: Sequence[tuple[Artist, str]] = ()) -> Chart:
    """The legend goes beneath, and the figure grows to hold it."""
    figure = figure_of(axes)
    if legend:
        marks, labels = zip(*legend, strict=True)
        columns = min(max(_LEGEND_CHARACTERS // (max(map(len, labels)) + 7), 1), len(labels))
        figure.legend(marks, labels, loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW * -(-len(labels) // columns))
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": title}):
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", metadata=blank)
    svg = buffer.getvalue()
    # Within a page, the style sheet would apply to everything and the groups' ids would repeat.
    svg = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :], flags=re.S)
    return Chart(title, Markup(svg))
