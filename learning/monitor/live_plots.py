"""live.html: a plot of every metric, on a page that reloads itself while the run goes on."""

import itertools
import time
from html import escape
from pathlib import Path

import numpy as np
from tqdm import tqdm

from learning.checkpoint import write_atomically
from learning.config import Config
from learning.run_folder import read_metrics
from learning.run_settings import RunSettings

SECONDS_BETWEEN_PAGES = 3
MAX_POINTS = 300
_LEADING_GROUPS = {"validation": 0, "train": 1, "signal": 2}
_LEFT, _TOP, _WIDTH, _HEIGHT = 76, 8, 220, 110
_STYLE = """
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { margin: 1.5rem } h1 { font-size: 1.4rem; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 1.05rem; margin: 1.2rem 0 .5rem }
section { display: grid; gap: 1rem 1.5rem;
  grid-template-columns: repeat(auto-fill, minmax(260px, 1fr)) }
figure { margin: 0 }
figcaption { display: flex; justify-content: space-between; gap: 1em; overflow-wrap: anywhere }
b { flex: none } text { font-size: 11px; fill: currentColor; opacity: .7 }
path { stroke: #8885 } circle { fill: #2b7bd6 }
polyline { fill: none; stroke: #2b7bd6; stroke-width: 1.5; stroke-linejoin: round }
"""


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
        if time.monotonic() - self._written_at >= SECONDS_BETWEEN_PAGES:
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
        reload = f'<meta http-equiv="refresh" content="{SECONDS_BETWEEN_PAGES}">' * is_running
        state = "Running" if is_running else "Stopped"
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f'<meta name="viewport" content="width=device-width">{reload}',
            f"<title>{escape(self._title)}</title><style>{_STYLE}</style>",
            f"<h1>{escape(self._title)}</h1>",
            f"<p>{state} at step {self._step:,}, {time.strftime('%Y-%m-%d %H:%M:%S')}. "
            "Plots are by environment step, and the bold figure is the latest value.</p>",
        ]
        names = sorted(self._series, key=lambda n: (_LEADING_GROUPS.get(_group(n), 3), n))
        for group, members in itertools.groupby(names, _group):
            figures = "".join(_figure(name, self._series[name], self._step) for name in members)
            parts.append(f"<h2>{escape(group)}</h2><section>{figures}</section>")
        write_atomically(self._file, "\n".join(parts).encode(errors="replace"))
        self._written_at = time.monotonic()


def _group(name: str) -> str:
    return name.partition("/")[0]


def _figure(name: str, series: Series, last_step: int) -> str:
    steps, values = series.points().T
    low, high = values.min(), values.max()
    is_flat = np.isclose(low, high, rtol=1e-6, atol=0)
    right, bottom, middle = _LEFT + _WIDTH, _TOP + _HEIGHT, _TOP + _HEIGHT // 2
    xs = _LEFT + _WIDTH * steps / max(last_step, 1)
    ys = np.full(len(xs), middle) if is_flat else bottom - _HEIGHT * (values - low) / (high - low)
    levels = {middle: (low + high) / 2} | ({} if is_flat else {_TOP: high, bottom: low})
    grid = "".join(
        f'<path d="M{_LEFT} {y}H{right}"/>'
        f'<text x="{_LEFT - 5}" y="{y + 4}" text-anchor="end">{_short(level)}</text>'
        for y, level in levels.items()
    )
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
    return (
        f"<figure><figcaption><span>{escape(name)}</span><b>{_short(series.latest)}</b>"
        f'</figcaption><svg viewBox="0 0 {right + 4} {bottom + 20}" role="img" '
        f'aria-label="{escape(name)}">{grid}<polyline points="{line}"/>'
        f'<circle cx="{xs[-1]:.1f}" cy="{ys[-1]:.1f}" r="2.5"/>'
        f'<text x="{_LEFT}" y="{bottom + 16}">0</text>'
        f'<text x="{right}" y="{bottom + 16}" text-anchor="end">{_short(last_step)}</text>'
        "</svg></figure>"
    )


def _short(value: float) -> str:
    return tqdm.format_sizeof(value) if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
