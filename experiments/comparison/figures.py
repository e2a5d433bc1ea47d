"""A study's figures, for its page and as files for a paper."""

import io
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from environment.common.arrays import Array
from evaluation.render.scene import INK
from evaluation.report.plotting import COLOURS, WIDTH, Chart, figure_of, finish, new_axes
from evaluation.report.scores import SHARES
from experiments.comparison.aggregates import AGGREGATES, mean_curve, performance_profile
from experiments.comparison.findings import ALL_GAMES, Findings, ScoredRun, by_episode, grouped
from experiments.comparison.markup import one_line
from experiments.comparison.standings import MEASURES, mean_of
from experiments.comparison.tables import file_name
from learning.checkpoints.run_folder import read_metrics

Colours = Mapping[str, str]

MOST_CURVES, _MOST_BARS = len(COLOURS), 30
_POINTS, _MOST_MARKERS, _LABEL_WIDTH, _TITLE_WIDTH = 100, 12, 32, 52
_DASHES = ("-", "--", "-.", ":")
"""So that lines can be told apart in grey print."""


@dataclass(frozen=True)
class Drawing:
    """A finished figure. Its `name` is safe as a file's."""

    name: str
    figure: Figure
    chart: Chart
    """For a page."""

    def render(self, form: str) -> bytes:
        """As `pdf` or `svg`, with its text as text, and the same bytes every time."""
        content, undated = io.BytesIO(), {"pdf": "CreationDate", "svg": "Date"}[form]
        # Conferences refuse the Type 3 fonts that are the default.
        with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": self.name}):
            self.figure.savefig(content, format=form, metadata={undated: None})
        return content.getvalue()

    def missing_glyphs(self) -> set[str]:
        """The characters that its font lacks. A PDF shows boxes for them."""
        known = get_font(findfont(FontProperties())).get_charmap()
        texts = "".join(each.get_text() for each in self.figure.findobj(Text))
        return {each for each in texts if ord(each) not in known and not each.isspace()}


def colours_of(findings: Findings) -> dict[str, str]:
    """A method has one colour in all figures. Those that are shown in all of them come first."""
    names = [run.shown_as for run in findings.runs if run.shown_as]
    return dict(
        zip(dict.fromkeys([*names, *(run.method for run in findings.runs)]), cycle(COLOURS))
    )


def aggregate_figures(findings: Findings, colours: Colours) -> list[Drawing]:
    """The aggregates with their intervals, and the performance profiles."""
    if not findings.everywhere:
        return []
    return [_aggregates(findings, colours), _profiles(findings, colours)]


def adaptation_figures(findings: Findings, colours: Colours) -> list[Drawing]:
    """For each game, the score in each episode of a period, with its interval over seeds."""
    drawings = []
    for game, methods in findings.shown.items():
        measure = findings.headline(game)
        curves = {name: by_episode(runs, measure) for name, runs in _leaders(methods, measure)}
        if max(curve.shape[1] for curve in curves.values()) < 2:
            continue
        axes, legend = _axes(game, "episode with the same peers", MEASURES[measure]), []
        for name, curve in curves.items():
            episodes = np.arange(1, curve.shape[1] + 1)
            marker = "o" * (len(episodes) <= _MOST_MARKERS)
            legend.append(_band(axes, episodes, mean_curve(curve), name, colours, marker=marker))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        _format_shares(axes, measure)
        title = f"{game}: {MEASURES[measure].lower()} by episode"
        drawings.append(_finished(file_name("adaptation", findings, game), axes, title, legend))
    return drawings


def learning_figures(findings: Findings, colours: Colours) -> list[Drawing]:
    """For each game, the scores with training peers, in a band from the worst seed to the best."""
    drawings = []
    for game, runs in findings.games.items():
        leaders = _leaders(grouped(runs, lambda run: run.method), findings.headline(game))
        logs = {name: [_log_of(run) for run in own] for name, own in leaders}
        for measure in ("success", "return"):
            axes, legend = _axes(game, "environment steps", MEASURES[measure]), []
            for name, own in logs.items():
                if curve := _learning_curve(own, f"train/{measure}"):
                    marker = "." * int(curve[0][0] == curve[0][-1])
                    legend.append(_band(axes, *curve, name, colours, marker=marker))
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            _format_shares(axes, measure)
            if legend:
                title = f"{game}: {MEASURES[measure].lower()} during training"
                name = file_name(f"learning-{measure}", findings, game)
                drawings.append(_finished(name, axes, title, legend))
    return drawings


def _aggregates(findings: Findings, colours: Colours) -> Drawing:
    methods = dict([*findings.aggregates[ALL_GAMES].items()][:_MOST_BARS])
    labels = [_label(name) for name in methods]
    row_height = 0.12 + 0.15 * max(label.count("\n") + 1 for label in labels)
    figure = Figure((1.6 * WIDTH, 0.8 + row_height * len(methods)))
    panels = figure.subplots(1, len(AGGREGATES), sharey=True)
    for axes, (statistic, title) in zip(panels, AGGREGATES.items(), strict=True):
        for row, (name, estimates) in enumerate(methods.items()):
            each = estimates[statistic]
            axes.hlines(row, each.low, each.high, color=colours[name], alpha=0.4, lw=11)
            axes.plot(each.mean, row, "|", color=colours[name], ms=13, mew=2.2)
        axes.set_title(title)
        axes.margins(x=0.08)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.grid(False, axis="y")
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(methods)), labels, color=INK)
    panels[0].set_ylim(len(methods) - 0.5, -0.5)
    figure.supxlabel("normalised return, with its 95% interval", fontsize="medium")
    return _finished("aggregates", panels[0], "Aggregates of the normalised return", [])


def _profiles(findings: Findings, colours: Colours) -> Drawing:
    names = [*findings.aggregates[ALL_GAMES]][:MOST_CURVES]
    lowest = min(game.min() for name in names for game in findings.everywhere[name])
    thresholds = np.linspace(np.clip(lowest - 0.02, -1, 0), 1, 2 * _POINTS + 1)
    axes = _axes("Performance profiles", "normalised return τ", "Share of runs × peers above τ")
    legend = []
    for name in names:
        profile = performance_profile(findings.everywhere[name], thresholds)
        legend.append(_band(axes, thresholds, profile, name, colours))
    axes.set_ylim(-0.02, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _finished("profiles", axes, "Performance profiles", legend)


def _log_of(run: ScoredRun) -> list[dict[str, Any]]:
    """A study may have been passed on with its scores alone."""
    return read_metrics(run.folder) if (run.folder / "metrics.jsonl").exists() else []


def _learning_curve(
    logs: Iterable[Sequence[Mapping[str, Any]]], name: str
) -> tuple[Array, Array] | None:
    """The steps that all runs cover, and [3, steps]: their mean, lowest and highest."""
    logged = ([(at["step"], at[name]) for at in log if name in at] for log in logs)
    points = [np.transpose(log) for log in logged if log]
    if not points:
        return None
    first, last = max(log[0, 0] for log in points), min(log[0, -1] for log in points)
    steps = np.linspace(first, last, _POINTS)
    values = np.array([np.interp(steps, *log) for log in points])
    return steps, np.stack([values.mean(0), values.min(0), values.max(0)])


def _leaders(
    methods: Mapping[str, list[ScoredRun]], measure: str
) -> list[tuple[str, list[ScoredRun]]]:
    """As many of the best as there are colours."""

    def mean(runs: list[ScoredRun]) -> float:
        return float(np.array([mean_of(run.scores, measure) for run in runs], float).mean())

    return sorted(methods.items(), key=lambda each: -mean(each[1]))[:MOST_CURVES]


def _axes(title: str, x_label: str, y_label: str) -> Axes:
    axes = new_axes(_label(title, _TITLE_WIDTH), x_label)
    axes.set_ylabel(y_label)
    return axes


def _band(
    axes: Axes, x: Array, curve: Array, method: str, colours: Colours, marker: str = ""
) -> tuple[Artist, str]:
    """Draws a line within its band, from [3, points], and gives its entry in the legend."""
    colour, dashes = colours[method], _DASHES[list(colours).index(method) % len(_DASHES)]
    axes.fill_between(x, curve[1], curve[2], color=colour, alpha=0.16, lw=0)
    (line,) = axes.plot(x, curve[0], color=colour, ls=dashes, marker=marker, ms=3.5)
    return line, _label(method)


def _format_shares(axes: Axes, measure: str) -> None:
    if measure in SHARES:
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _label(name: str, width: int = _LABEL_WIDTH) -> str:
    return textwrap.fill(one_line(name), width, max_lines=3, placeholder="…")


def _finished(name: str, axes: Axes, title: str, legend: Sequence[tuple[Artist, str]]) -> Drawing:
    return Drawing(name, figure_of(axes), finish(axes, title, legend))
