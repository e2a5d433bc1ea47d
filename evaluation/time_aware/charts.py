"""The results of the time-aware tests, as PNG files."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from environment.common.arrays import Array
from evaluation.render.scene import AGENT, FAINT, GOOD, INK, MUTED, PEER
from evaluation.report.plotting import chart_style
from evaluation.time_aware.scoring import NOMINAL
from evaluation.time_aware.summary import by_setting, title_of

_DOTS_PER_INCH = 150


def draw_sweep(results: Mapping[str, Any]) -> bytes:
    """Bands are one deviation. A baseline stands at the ratio whose schedule it is held to."""
    with chart_style():
        figure = Figure((10.5, 3.4))
        success, duration, peak = figure.subplots(1, 3)
        success.set(title="Success", ylim=(-0.03, 1.03))
        duration.set(title="Duration (s)")
        peak.set(title="Peak instability")
        conditions = results["conditions"]
        for (name, condition), colour in zip(conditions.items(), (AGENT, PEER, GOOD), strict=False):
            sweep = condition["sweep"]
            ratios, line = [each["ratio"] for each in sweep], {"color": colour, "marker": "."}
            success.plot(ratios, [each["success"] for each in sweep], label=title_of(name), **line)
            for axes, measure in ((duration, "duration"), (peak, "peak_instability")):
                mean, std = (_column(sweep, measure, part) for part in ("mean", "deviation"))
                axes.plot(ratios, mean, **line)
                axes.fill_between(ratios, mean - std, mean + std, fc=colour, alpha=0.12)
        sweep = conditions[NOMINAL]["sweep"]
        duration.plot(ratios, _column(sweep, "schedule"), "--", c=INK, label="Schedule, and bound")
        peak.plot(ratios, _column(sweep, "bound"), "--", c=INK)
        baselines = conditions[NOMINAL]["baselines"]
        for (name, each), marker in zip(baselines.items(), "s^D", strict=False):
            dot = {"marker": marker, "color": MUTED, "fillstyle": "none", "linestyle": ""}
            success.plot(each["ratio"], each["success"], **dot)
            duration.plot(each["ratio"], _column([each], "duration"), **dot)
            peak.plot(each["ratio"], _column([each], "peak_instability"), label=name, **dot)
        for axes in (success, duration, peak):
            axes.set(xlabel="time ratio")
            axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
        figure.legend(loc="outside lower center", ncols=7)
        return _png(figure)


def draw_robustness(results: Mapping[str, Any]) -> bytes:
    """A column for each setting."""
    with chart_style():
        ranges = by_setting(results)
        figure = Figure((1 + 3.5 * len(ranges), 5.6))
        columns = figure.subplots(2, len(ranges), sharex="col", sharey="row", squeeze=False).T
        for (success, mismatch), (setting, points) in zip(columns, ranges.items(), strict=True):
            values, colours = [point["value"] for point in points], (AGENT, GOOD, PEER, MUTED)
            for name, colour in zip(points[0]["scores"], colours, strict=False):
                scores, line = [p["scores"][name] for p in points], {"color": colour, "marker": "."}
                success.plot(values, [each["success"] for each in scores], label=name, **line)
                mismatch.plot(values, _column(scores, "relative_mismatch"), **line)
            success.set(title="Success", ylim=(-0.03, 1.03))
            mismatch.set(title="Mismatch, as a share of the schedule", xlabel=setting)
        mismatch.set_ylim(bottom=0)
        figure.legend(*success.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        return _png(figure)


def draw_stages(results: Mapping[str, Any]) -> bytes:
    with chart_style():
        figure, test = Figure((8, 3.2)), results["stage_wise"]
        ratio, instability = figure.subplots(1, 2)
        ratio.set(title="Time ratio", ylim=(0, 1.05))
        edges = np.cumsum([0, *test["shares"]])
        for name, colour in (("staged", AGENT), ("constant", PEER)):
            ratios = np.resize([test[name]["fast"], test[name]["slow"]], len(test["shares"]))
            ratio.stairs(ratios, edges, baseline=None, color=colour, lw=1.5, label=title_of(name))
            profile = np.array(test[name]["profile"], float)
            instability.plot((np.arange(len(profile)) + 0.5) / len(profile), profile, color=colour)
        instability.set(title="Mean instability", ylim=(0, None))
        for axes in (ratio, instability):
            _shade_slow_stages(axes, edges)
        figure.legend(loc="outside lower center", ncols=2)
        return _png(figure)


def _shade_slow_stages(axes: Axes, edges: Array) -> None:
    for start, end in zip(edges[1::2], edges[2::2], strict=False):
        axes.axvspan(start, end, color=FAINT, alpha=0.6, lw=0, zorder=0)
    axes.set(xlabel="share of the schedule (slow stages are shaded)", xlim=(0, 1))


def _column(summaries: Sequence[Mapping[str, Any]], measure: str, part: str = "mean") -> Array:
    return np.array([each[measure][part] for each in summaries], float)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH)
    return buffer.getvalue()
