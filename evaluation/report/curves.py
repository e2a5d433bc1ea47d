"""Charts of all runs on the same axes: over training, and over a period."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from environment.common.arrays import Array
from evaluation.render.scene import INK, MUTED
from evaluation.report.plotting import Chart, clip, finish, new_axes
from evaluation.report.runs import ReportedRun
from evaluation.report.scores import MEASURES, SHARES, PlayerScores
from evaluation.results import EMPTIED

_MOST_POINTS, _MOST_MARKERS = 200, 25
_DASHES = ((0, (1, 1.6)), (0, (4, 2)), (0, (5, 1.5, 1, 1.5)), (0, (2, 1)), (0, (9, 2)))
_EMPTIED_DASHES = (0, (6, 1.5, 1, 1.5, 1, 1.5))
_REFERENCE_COLOURS = (MUTED, "#8a5a44", "#3f7d76", "#75569b", INK)
_LOGGED = (
    ("return", "train/return", "validation/return"),
    ("success", "train/success", "validation/success"),
    ("accuracy", "classifier/accuracy", ""),
)
_TITLES = MEASURES | {"accuracy": "Identification over all steps"}


def learning_curves(runs: Sequence[ReportedRun]) -> list[Chart]:
    charts = []
    for measure, in_training, in_validation in _LOGGED:
        if measure == "success" and not any(measure in run.scores.estimates for run in runs):
            continue
        axes = new_axes(_TITLES[measure], "environment steps")
        legend: list[tuple[Artist, str]] = []
        kinds = {}
        for run in runs:
            training, validation = logged(run, in_training), logged(run, in_validation)
            if training.size:
                alpha = 0.45 if validation.size else 1
                marker = "." if training.shape[1] == 1 else None
                axes.plot(*training, color=run.colour, lw=1.2, alpha=alpha, marker=marker)
                kinds["training peers" if len(run.pool[0].peers) else "training"] = Line2D(
                    [], [], color=MUTED, lw=1.2, alpha=0.45
                )
            if validation.size:
                axes.plot(*validation, color=run.colour, lw=1.5, marker="o", ms=3)
                kinds["validation"] = Line2D([], [], color=MUTED, lw=1.5, marker="o", ms=3)
            if training.size or validation.size:
                legend.append((Line2D([], [], color=run.colour, lw=3), run.label))
        if legend:
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            _scale(axes, measure)
            if "validation" in kinds:
                legend += [(mark, kind) for kind, mark in kinds.items()]
            charts.append(finish(axes, f"{_TITLES[measure]} during training", legend))
    return charts


def logged(run: ReportedRun, name: str) -> Array:
    """[2, points]: steps and values. A long log is averaged over equal stretches."""
    lines = [line for line in run.metrics if isinstance(line.get(name), int | float)]
    points = np.array([(line["step"], line[name]) for line in lines], float).reshape(-1, 2)
    if len(points) > _MOST_POINTS:
        size = -(-len(points) // _MOST_POINTS)
        points = np.array([points[at : at + size].mean(0) for at in range(0, len(points), size)])
    return points.T


def adaptation_curves(runs: Sequence[ReportedRun]) -> list[Chart]:
    """The reference players are those of the first run."""
    if all(run.scores.episodes == 1 for run in runs):
        return []
    measures = [name for name in MEASURES if any(name in run.scores.estimates for run in runs)]
    if all("expected_return" in run.scores.estimates for run in runs):
        measures.remove("return")  # The same curve, under much more noise.
    charts = []
    for measure in measures:
        axes = new_axes(MEASURES[measure], "episode of the period")
        legend: list[tuple[Artist, str]] = []
        for run in runs:
            episode, mean, low, high = by_episode(run.scores, measure)
            if len(episode):
                marker = "o" if len(episode) <= _MOST_MARKERS else None
                if len(episode) == 1:
                    axes.vlines(episode, low, high, color=run.colour, alpha=0.3, lw=6)
                axes.fill_between(episode, low, high, color=run.colour, alpha=0.18, lw=0)
                (line,) = axes.plot(episode, mean, color=run.colour, marker=marker, ms=4, zorder=3)
                legend.append((line, run.label))
        legend += _draw_emptied(axes, runs, measure)
        styles = cycle(zip(_DASHES, _REFERENCE_COLOURS, strict=True))
        for (name, player), (dashes, colour) in zip(
            runs[0].scores.references.items(), styles, strict=False
        ):
            episode, mean, _, _ = by_episode(player, measure)
            if len(episode):
                (line,) = axes.plot(episode, mean, color=colour, lw=1.1, linestyle=dashes)
                legend.append((line, clip(name)))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        _scale(axes, measure)
        charts.append(finish(axes, f"{MEASURES[measure]} by episode", legend))
    return charts


def _draw_emptied(
    axes: Axes, runs: Sequence[ReportedRun], measure: str
) -> list[tuple[Artist, str]]:
    """A line in each run's own colour. They share one legend entry, which is returned."""
    colours = []
    for run in runs:
        if (emptied := run.scores.history_emptied) and measure in emptied.estimates:
            episode, mean, _, _ = by_episode(emptied, measure)
            axes.plot(episode, mean, color=run.colour, lw=1.3, linestyle=_EMPTIED_DASHES)
            colours.append(run.colour)
    if not colours:
        return []
    colour, label = (
        (colours[0], EMPTIED) if len(runs) == 1 else (INK, f"{EMPTIED}, in run's colour")
    )
    return [(Line2D([], [], color=colour, lw=1.3, linestyle=_EMPTIED_DASHES), label)]


def by_episode(player: PlayerScores, measure: str) -> Array:
    """[4, episodes]: their numbers, the means, and the ends of the intervals."""
    found = [(number, at.estimates.get(measure)) for number, at in enumerate(player.per_episode, 1)]
    return np.reshape([(n, each.mean, each.low, each.high) for n, each in found if each], (-1, 4)).T


def _scale(axes: Axes, measure: str) -> None:
    if measure in SHARES:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
