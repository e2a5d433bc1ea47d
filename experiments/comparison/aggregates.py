"""The aggregates of Agarwal et al. (2021), as in their library rliable, with peers as the tasks.

The bootstrap draws whole runs, within each game. rliable would draw them apart for each task, but
one run's scores with its peers rise and fall together, so those intervals would be too narrow.
"""

from collections.abc import Callable, Sequence

import numpy as np

from environment.common.arrays import Array
from evaluation.results import Estimate
from evaluation.statistics import RESAMPLES_OF_RUNS

Games = Sequence[Array]
"""One method's scores: [runs, peers] for each game."""

AGGREGATES = {"iqm": "IQM", "mean": "Mean", "median": "Median", "optimality_gap": "Optimality gap"}
_NUMBERS_AT_ONCE = 2**21


def aggregate(games: Games) -> dict[str, Estimate]:
    """The IQM and the optimality gap are over all runs × peers. The mean and the median are over
    peers, of the mean of their runs."""

    def statistics(drawn: list[Array]) -> Array:
        scores = np.sort(np.concatenate([each.reshape(len(each), -1) for each in drawn], 1))
        by_peer, cut = np.concatenate([each.mean(1) for each in drawn], 1), scores.shape[1] // 4
        iqm, gap = scores[:, cut : scores.shape[1] - cut].mean(1), 1 - scores.clip(max=1).mean(1)
        return np.stack([iqm, by_peer.mean(1), np.median(by_peer, 1), gap], 1)

    ends = bootstrap(statistics, games).T.tolist()
    return {name: Estimate(*each) for name, each in zip(AGGREGATES, ends, strict=True)}


def performance_profile(games: Games, thresholds: Array) -> Array:
    """[3, thresholds]: the share of runs × peers that score above each, and its interval."""
    counts = [(game[:, :, None] > thresholds).sum(1) for game in games]
    total = sum(game.size for game in games)
    return bootstrap(lambda drawn: np.sum([each.sum(1) for each in drawn], 0) / total, counts)


def mean_curve(runs: Array) -> Array:
    """[3, points] from [runs, points]: the mean over runs, and its interval."""
    return bootstrap(lambda drawn: drawn[0].mean(1), [runs])


def bootstrap(statistic: Callable[[list[Array]], Array], strata: Sequence[Array]) -> Array:
    """[3, values]: the statistic, and the ends of its 95% percentile interval.

    Each stratum is [runs, columns]. `statistic` takes [samples, runs, columns] for each, and gives
    [samples, values]."""
    random = np.random.default_rng(0)
    draws = [random.integers(len(runs), size=(RESAMPLES_OF_RUNS, len(runs))) for runs in strata]
    step = max(_NUMBERS_AT_ONCE // sum(runs.size for runs in strata), 1)
    samples = [
        statistic([runs[rows[at : at + step]] for runs, rows in zip(strata, draws, strict=True)])
        for at in range(0, RESAMPLES_OF_RUNS, step)
    ]
    low, high = np.quantile(np.concatenate(samples), (0.025, 0.975), axis=0)
    (value,) = statistic([runs[None] for runs in strata])
    # Rounding must not put the mean of equal values outside their interval.
    return np.stack([value, np.minimum(low, value), np.maximum(high, value)])
