"""live.html: a plot of every metric, on a page that reloads itself while the run goes on."""

import base64
import io
import itertools
import time
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from learning.checkpoints.run_folder import read_metrics
from learning.files.checkpoint import write_atomically
from learning.settings import Config, RunSettings

SECONDS_BETWEEN_PAGES = 3
MOST_SHARE_OF_TIME = 0.1
"""Pages come less often where drawing them would take more of the run than this."""
MAX_POINTS = 300
_LEADING_GROUPS = {"validation": 0, "train": 1, "signal": 2}
_PAGE_STYLE = """
body { margin: 1.5rem; font: 14px system-ui, sans-serif }
h1 { font-size: 1.4rem; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 1.05rem; margin: 1.2rem 0 .5rem }
section { display: grid; gap: 1rem 1.5rem;
  grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)) }
figure { margin: 0 } img { width: 100% } b { flex: none }
figcaption { display: flex; justify-content: space-between; gap: 1em; overflow-wrap: anywhere }
"""
_PLOT_STYLE: dict[str, Any] = {
    "font.size": 8.5,
    "svg.fonttype": "none",
    "axes.edgecolor": "#b8bfcb",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e4e8ee",
    "xtick.bottom": False,
    "ytick.left": False,
}


class Series:
    """At most `MAX_POINTS` points, each the mean of equally many lines of the log."""

    def __init__(self) -> None:
        self.latest = 0.0
        self._totals = np.zeros((MAX_POINTS, 3))
        self._lines, self._lines_in_a_point = 0, 1

    def add(self, step: float, value: float) -> None:
        if self._lines == MAX_POINTS * self._lines_in_a_point:
            merged = self._totals[::2] + self._totals[1::2]
            self._totals = np.concatenate([merged, np.zeros_like(merged)])
            self._lines_in_a_point *= 2
        self._totals[self._lines // self._lines_in_a_point] += step, value, 1
        self._lines += 1
        self.latest = value

    def points(self) -> np.ndarray:
        """[points, 2]: steps and values."""
        filled = self._totals[self._totals[:, 2] > 0]
        return filled[:, :2] / filled[:, 2:]


class LivePlots:
    """The tracker that keeps live.html."""

    flag = "--live-plots"

    def __init__(self, config: Config, folder: Path, step: int) -> None:
        self._file, self._step = folder / "live.html", step
        self._title = f"{config[RunSettings].env_name}: {folder.resolve().name}"
        self._series: dict[str, Series] = {}
        for line in read_metrics(folder):
            self._add(line)
        self._write(is_running=True)
        print(f"Live plots: {self._file.resolve().as_uri()}", flush=True)

    def log(self, metrics: dict[str, float]) -> None:
        self._add(metrics)
        if time.monotonic() >= self._due_at:
            self._write(is_running=True)

    def close(self) -> None:
        self._write(is_running=False)

    def _add(self, metrics: dict[str, float]) -> None:
        self._step = int(metrics["step"])
        for name, value in metrics.items():
            if name != "step":
                if name not in self._series:
                    self._series[name] = Series()
                self._series[name].add(self._step, value)

    def _write(self, is_running: bool) -> None:
        started = time.monotonic()
        reload = f'<meta http-equiv="refresh" content="{SECONDS_BETWEEN_PAGES}">' * is_running
        state = "Running" if is_running else "Stopped"
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f'<meta name="viewport" content="width=device-width">{reload}',
            f"<title>{escape(self._title)}</title><style>{_PAGE_STYLE}</style>",
            f"<h1>{escape(self._title)}</h1>",
            f"<p>{state} at step {self._step:,}, {time.strftime('%Y-%m-%d %H:%M:%S')}. "
            "Plots are by environment step, and the bold figure is the latest value.</p>",
        ]
        names = sorted(self._series, key=lambda n: (_LEADING_GROUPS.get(_group(n), 3), n))
        plots = _draw(self._series, self._step)
        for group, members in itertools.groupby(names, _group):
            figures = "".join(
                f"<figure><figcaption><span>{escape(name)}</span>"
                f"<b>{_short(self._series[name].latest)}</b></figcaption>"
                f'<img alt="{escape(name)}" src="data:image/svg+xml;base64,{plots[name]}"></figure>'
                for name in members
            )
            parts.append(f"<h2>{escape(group)}</h2><section>{figures}</section>")
        write_atomically(self._file, "\n".join(parts).encode(errors="replace"))
        spent = time.monotonic() - started
        self._due_at = started + max(SECONDS_BETWEEN_PAGES, spent / MOST_SHARE_OF_TIME)


def _group(name: str) -> str:
    return name.partition("/")[0]


def _draw(every: dict[str, Series], last_step: int) -> dict[str, str]:
    """An SVG for each series, in base64. They share one figure, which is slow to make."""
    import matplotlib.style
    from matplotlib.figure import Figure

    plots = {}
    with matplotlib.style.context(["default", _PLOT_STYLE]):
        figure = Figure((3.2, 1.5))
        axes = figure.add_axes((0.22, 0.14, 0.7, 0.8), xlim=(0, max(last_step, 1)))
        axes.set_xticks([0, last_step], ["0", _short(last_step)])
        axes.yaxis.set_major_formatter(lambda value, _: _short(value))
        axes.locator_params("y", nbins=3)
        (line,) = axes.plot([], [], "o-", color="#2f6fde", ms=3, markevery=[-1], gid="series")
        line.set_clip_on(False)
        for name, series in every.items():
            line.set_data(*series.points().T)
            axes.relim()
            axes.autoscale_view(scalex=False)
            figure.savefig(svg := io.BytesIO(), format="svg")
            plots[name] = base64.b64encode(svg.getvalue()).decode()
    return plots


def _short(value: float) -> str:
    return tqdm.format_sizeof(value) if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
