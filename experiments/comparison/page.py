"""The page of a study or a cross-play, and its charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from environment.common.arrays import Array
from evaluation.render.scene import INK, MUTED
from evaluation.report.heat_maps import cell_colours, draw_heat_map, label_cell, lowest, outline
from evaluation.report.page import write_page
from evaluation.report.plotting import (
    COLOURS,
    WIDTH,
    Chart,
    chart_style,
    clip,
    figure_of,
    finish,
    new_axes,
)
from evaluation.report.scores import SHARES
from evaluation.report.summary import cell
from evaluation.report.terms import define
from experiments.comparison import figures
from experiments.comparison.findings import Findings
from experiments.comparison.markup import Table
from experiments.comparison.standings import ENOUGH_RUNS, MEASURES, MOST_RIVALS, Comparison

_MOST_NAMED, _MOST_NUMBERED_PEERS = 60, 24


@dataclass(frozen=True)
class Matrix:
    """One measure of every agent against every peer set. NaN stands for no value."""

    measure: str
    agents: list[str]
    peers: list[str]
    values: Array

    @cached_property
    def scale(self) -> Normalize:
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        is_share = self.measure in (*SHARES, "proximity")
        return Normalize(min(low, 0), max(high, 1)) if is_share else Normalize(low, high)

    @cached_property
    def is_worst(self) -> Array:
        """[agents, peers]: each agent's worst peer, or those of a tie."""
        return np.array([lowest(row) for row in self.values])

    def text(self, value: float) -> str:
        if np.isnan(value):
            return "-"
        if self.measure in SHARES:
            return f"{value:.0%}"
        largest = np.nanmax(np.abs(self.values))
        return f"{value:z.{2 if largest < 10 else 1 if largest < 100 else 0}f}"


def write_comparison(
    out: Path,
    heading: Mapping[str, str],
    comparisons: Sequence[Comparison],
    notes: Sequence[str],
    findings: Findings | None = None,
    matrices: Sequence[Matrix] = (),
    tables: Sequence[Table] = (),
) -> None:
    """`heading` has the page's `kind`, `game` and `conditions`. A study gives `findings` and
    `tables`, and a cross-play `matrices`."""
    findings = findings or Findings([])
    methods = (each.method for one in comparisons for each in one.standings)
    colours = dict(zip(dict.fromkeys([*figures.colours_of(findings), *methods]), cycle(COLOURS)))
    has_aggregates = any(table.name == "aggregates" for table in tables)
    with chart_style():
        drawings = {
            "aggregates": figures.aggregate_figures(findings, colours) if has_aggregates else [],
            "adaptation": figures.adaptation_figures(findings, colours),
            "learning": figures.learning_figures(findings, colours),
        }
        charts = {
            "intervals": [_interval_chart(each, colours) for each in comparisons],
            "heat_maps": [_heat_map(matrix) for matrix in matrices],
        } | {name: [each.chart for each in own] for name, own in drawings.items()}
    write_page(
        Path(__file__).with_suffix(".html"),
        out,
        comparisons=comparisons,
        matrices=matrices,
        tables={table.name: table for table in tables},
        notes=notes,
        colours=colours,
        cell=cell,
        enough_runs=ENOUGH_RUNS,
        measures=MEASURES,
        cell_colours=cell_colours,
        terms=define([each.measure for each in comparisons], titles=MEASURES),
        **heading,
        **charts,
    )


def _interval_chart(comparison: Comparison, colours: Mapping[str, str]) -> Chart:
    standings = comparison.standings[:MOST_RIVALS]
    axes = new_axes("", comparison.title, 0.8 + 0.34 * len(standings))
    for row, each in enumerate(standings):
        colour = colours[each.method]
        axes.hlines(row, each.mean.low, each.mean.high, color=colour, alpha=0.35, lw=11)
        axes.plot(each.mean.mean, row, "|", color=colour, ms=15, mew=2.2)
        axes.plot(each.scores, [row] * len(each.scores), "o", color=INK, ms=2.5, alpha=0.7)
    axes.set_yticks(range(len(standings)), [clip(each.method) for each in standings], color=INK)
    axes.set_ylim(len(standings) - 0.5, -0.5)
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)  # Close scores have long labels.
    if comparison.measure in SHARES:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend: list[tuple[Artist, str]] = [
        (Line2D([], [], color=MUTED, ls="", marker="|", ms=9, mew=2.2), "mean"),
        (Line2D([], [], color=MUTED, alpha=0.35, lw=7), "95% interval"),
        (Line2D([], [], color=INK, ls="", marker="o", ms=2.5), "one run"),
    ]
    return finish(axes, comparison.title, legend)


def _heat_map(matrix: Matrix) -> Chart:
    agents, peers = matrix.values.shape
    axes = new_axes(MEASURES[matrix.measure], "peer set", 2.2 + 0.26 * min(agents, _MOST_NAMED))
    figure_of(axes).set_figwidth(2 * WIDTH)
    draw_heat_map(axes, matrix.values, matrix.scale, matrix.measure in SHARES, pad=0.015)
    if agents <= _MOST_NAMED:
        axes.set_yticks(range(agents), list(map(clip, matrix.agents)), color=INK)
    if peers <= _MOST_NAMED:
        slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(peers), list(map(clip, matrix.peers)), color=INK, **slanted)
    if agents <= _MOST_NAMED and peers <= _MOST_NUMBERED_PEERS:
        for (agent, peer), value in np.ndenumerate(matrix.values):
            label_cell(axes, peer, agent, matrix.text(value), value, matrix.scale)
    marks = [outline(axes, peer, agent) for agent, peer in np.argwhere(matrix.is_worst)]
    legend = [(mark, "each agent's worst peer") for mark in marks[:1]]
    return finish(axes, f"{MEASURES[matrix.measure]} in cross-play", legend)
