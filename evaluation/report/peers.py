"""Charts that tell a run's peers apart: its scores against each, and its latents."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from environment.common.arrays import Array
from evaluation.render.scene import INK, PAPER
from evaluation.report.heat_maps import draw_heat_map, label_cell, lowest, outline
from evaluation.report.plotting import COLOURS, Chart, clip, figure_of, finish, new_axes
from evaluation.report.runs import ReportedRun
from evaluation.report.scores import MEASURES, SHARES
from evaluation.report.summary import cell

_MOST_NAMED_PEERS, _MOST_NUMBERED_EPISODES = 40, 6
_PATH_STOPS = 7
_MARKERS = "o^s"


def peer_charts(runs: Sequence[ReportedRun]) -> tuple[list[Chart], list[Chart]]:
    """The heat maps and the latent maps."""
    return _heat_maps(runs), [chart for run in runs if (chart := _latent_map(run))]


def _heat_maps(runs: Sequence[ReportedRun]) -> list[Chart]:
    """One for each run that has several peers, all on one colour scale."""
    runs = [run for run in runs if len(run.scores.per_peer) > 1]
    if not runs:
        return []
    headlines = {run.scores.headline for run in runs}
    measure = headlines.pop() if len(headlines) == 1 else "return"
    tables = [
        np.array([peer.by_episode[measure] for peer in run.scores.per_peer], float) for run in runs
    ]
    values = np.concatenate([table.ravel() for table in tables])
    scale = Normalize(0, 1) if measure in SHARES else Normalize(values.min(), values.max())
    return [_heat_map(run, table, measure, scale) for run, table in zip(runs, tables, strict=True)]


def _heat_map(run: ReportedRun, table: Array, measure: str, scale: Normalize) -> Chart:
    peers, episodes = table.shape
    axes = new_axes("", "episode of the period", 2 + 0.2 * min(peers, _MOST_NAMED_PEERS))
    figure_of(axes).suptitle(
        f"{MEASURES[measure]} by peer\n{run.label}", x=0.01, ha="left", size=10, weight="bold"
    )
    draw_heat_map(axes, table, scale, measure in SHARES, first_column=1, label=MEASURES[measure])
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    if peers > _MOST_NAMED_PEERS:
        axes.set_ylabel("peer set")
    else:
        names = [clip(peer.name) for peer in run.scores.per_peer]
        axes.set_yticks(range(peers), names, size=8, color=INK)
        for (peer, episode), value in np.ndenumerate(table):
            if episodes <= _MOST_NUMBERED_EPISODES:
                form = ".0%" if measure in SHARES else ".2f" if abs(value) < 10 else ".0f"
                label_cell(axes, episode + 1, peer, format(value, form), value, scale)
    legend = _mark_worst_peer(axes, run, measure)
    return finish(axes, f"{MEASURES[measure]} by peer, {run.label}", legend)


def _mark_worst_peer(axes: Axes, run: ReportedRun, measure: str) -> list[tuple[Artist, str]]:
    """Outline its row, or those of a tie, and give the legend that names it."""
    peers = run.scores.per_peer
    estimates = [peer.estimates.get(measure) for peer in peers]
    worst = np.flatnonzero(lowest(np.array([each and each.mean for each in estimates], float)))
    marks = [outline(axes, 1, row, run.scores.episodes) for row in worst.tolist()]
    if not marks:
        return []
    name = clip(peers[worst[0]].name) if len(worst) == 1 else f"{len(worst)} are tied"
    return [(marks[0], f"worst peer: {name}, mean {cell(estimates[worst[0]], measure)[0]}")]


def _latent_map(run: ReportedRun) -> Chart | None:
    """None if there is no latent, or it is the same whatever happens."""
    latents = run.latents()
    if latents is None or not np.ptp(latents.z[:, -1], axis=0).any():
        return None
    points, shares = principal_components(latents.z)
    axes = new_axes(
        f"Latent space\n{run.label}", f"first component ({shares[0]:.0%} of the variance)", 3.5
    )
    axes.set_ylabel(f"second component ({shares[1]:.0%})")
    axes.tick_params(labelbottom=False, labelleft=False, length=0)
    # Most is learned early, and a line through every episode of a long period is a tangle.
    episodes = points.shape[1]
    stops = np.unique(np.geomspace(1, episodes, _PATH_STOPS).round().astype(int)) - 1
    legend: list[tuple[Artist, str]] = []
    for number, peer in enumerate(np.unique(latents.peer[:, -1])):
        own = points[latents.peer[:, -1] == peer]
        shape, colour = divmod(number, len(COLOURS))
        style: dict[str, Any] = {"color": COLOURS[colour], "marker": _MARKERS[shape]}
        axes.plot(*own[:, -1].T, ls="", ms=4, alpha=0.55, mew=0, **style)
        axes.plot(*own.mean(0)[stops].T, color=COLOURS[colour], lw=0.9)
        (mean,) = axes.plot(*own[:, -1].mean(0), ls="", ms=7.5, mec=PAPER, zorder=3, **style)
        legend.append((mean, clip(run.pool[peer].name)))
    return finish(axes, f"Latent space, {run.label}", legend)


def principal_components(z: Array) -> tuple[Array, Array]:
    """[periods, episodes, size] on the last episode's two main axes, and their variance shares."""
    z = np.pad(z.astype(float), ((0, 0), (0, 0), (0, 1)))  # A latent may have one entry.
    centre = z[:, -1].mean(0)
    _, sizes, directions = np.linalg.svd(z[:, -1] - centre, full_matrices=False)
    return (z - centre) @ directions[:2].T, sizes[:2] ** 2 / (sizes**2).sum()
