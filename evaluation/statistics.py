"""95% intervals: over periods that arrive in blocks, of a paired difference, and over runs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from environment.common.arrays import Array
from evaluation.results import Estimate, Score

RESAMPLES = 1000
RESAMPLES_OF_RUNS = 4000

Strata = Sequence[Sequence[float]]
"""The scores of a method's runs, apart for each of the conditions that they ran under."""


class Bootstrap:
    """Resamples whole periods within each peer set, since the pool itself is fixed.

    How often a resample draws a period is binomial, given the draws and periods still to come,
    so this is the ordinary bootstrap in a single pass. Each resample draws n - 1 of a peer set's
    n periods, which makes its variance unbiased when n is small.
    """

    def __init__(self, peers: int, repeats: int, seed: int, resamples: int = RESAMPLES) -> None:
        self._random = np.random.default_rng(seed)
        self._periods_left = np.full(peers, repeats)
        self._draws_left = np.full((peers, resamples), max(repeats - 1, 1))
        self._measures: dict[str, _Totals] = {}

    def add(
        self, peer: Array, measures: Mapping[str, Array], counts: Mapping[str, Array] | None = None
    ) -> None:
        """Periods against `peer`, with [periods, episodes] values; NaN stands for no value. A
        measure's `counts`, of the same shape, say how many events each value is the mean of."""
        # The first column is the sample itself.
        weights = np.ones((len(peer), 1 + self._draws_left.shape[1]))
        for period, at in enumerate(peer.tolist()):
            draws = self._random.binomial(self._draws_left[at], 1 / self._periods_left[at])
            weights[period, 1:] = draws
            self._draws_left[at] -= draws
            self._periods_left[at] -= 1
        for name, values in measures.items():
            if name not in self._measures:
                shape = len(self._periods_left), values.shape[1], weights.shape[1]
                self._measures[name] = _Totals(*shape, name.startswith("cumulative_"))
            self._measures[name].add(peer, values, weights, (counts or {}).get(name, 1))

    def scores(self) -> dict[str, Score]:
        """Every measure that had any value."""
        return {name: each.score() for name, each in self._measures.items() if each.has_values}


class _Totals:
    """The first axis of each array holds the sums of values, then their counts."""

    def __init__(self, peers: int, episodes: int, samples: int, is_cumulative: bool) -> None:
        self._table = np.zeros((2, peers, episodes))
        self._per_episode = np.zeros((2, episodes, samples))
        self._per_peer = np.zeros((2, peers, samples))
        self._whole_period = slice(-1, None) if is_cumulative else slice(None)

    @property
    def has_values(self) -> bool:
        return bool(self._table[1].any())

    def add(self, peer: Array, values: Array, weights: Array, counts: Array | int) -> None:
        is_known = ~np.isnan(values)
        both = np.stack([np.where(is_known, values, 0), is_known]).astype(np.float64) * counts
        self._per_episode += both.transpose(0, 2, 1) @ weights
        periods = both[:, :, self._whole_period].sum(2)
        for at in np.unique(peer):
            mine = peer == at
            self._table[:, at] += both[:, mine].sum(1)
            self._per_peer[:, at] += periods[:, mine] @ weights[mine]

    def score(self) -> Score:
        with np.errstate(invalid="ignore"):
            return Score(
                overall=_estimates(self._per_peer.sum(1, keepdims=True))[0],
                per_episode=_estimates(self._per_episode),
                per_peer=_estimates(self._per_peer),
                table=self._table[0] / self._table[1],
            )


def paired_difference(differences: Array) -> Estimate:
    """Student's t interval, stratified by peer set, from [repeats, peer sets] paired differences.

    A verdict rests on it, and with few periods a bootstrap's percentiles exclude zero too often.
    """
    (repeats, peers), mean = differences.shape, float(differences.mean())
    if repeats == 1 or not (variances := differences.var(0, ddof=1)).any():
        return Estimate(mean, mean, mean)
    # Welch-Satterthwaite, since the peer sets' variances differ.
    degrees = (repeats - 1) / np.square(variances / variances.sum()).sum()
    margin = _t_critical(degrees) * float(np.sqrt(variances.sum() / repeats)) / peers
    return Estimate(mean, mean - margin, mean + margin)


def _t_critical(degrees: float) -> float:
    """The 97.5% quantile. With t = √degrees · tan θ, the density of θ is cos θ ^ (degrees - 1)."""
    degrees = min(degrees, 10_000)  # Beyond this it is the normal's, and the grid too coarse.
    angles = np.linspace(0, np.pi / 2, 20_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees - 1))
    return float(np.sqrt(degrees) * np.tan(np.interp(0.95, mass / mass[-1], angles[1:])))


def mean_over_runs(strata: Strata) -> Estimate:
    """Every stratum counts alike, however many runs it has."""
    return _over_runs(lambda drawn: np.mean([each.mean(1) for each in drawn], 0), strata)


def interquartile_mean(strata: Strata) -> Estimate:
    """The mean of all runs but the best and the worst quarter, each rounded down."""

    def middle(drawn: list[Array]) -> Array:
        ordered = np.sort(np.concatenate(drawn, 1))
        runs = ordered.shape[1]
        return np.asarray(ordered[:, runs // 4 : runs - runs // 4].mean(1))

    return _over_runs(middle, strata)


def probability_of_improvement(strata: Strata, rival: Strata) -> Estimate:
    """That a run scores above one of the rival's in the same stratum. A tie counts half."""

    def probability(drawn: list[Array]) -> Array:
        pairs = zip(drawn[: len(strata)], drawn[len(strata) :], strict=True)
        signs = [np.sign(own[:, :, None] - other[:, None]).mean((1, 2)) for own, other in pairs]
        return np.asarray((1 + np.mean(signs, 0)) / 2)

    return _over_runs(probability, [*strata, *rival])


def _over_runs(statistic: Callable[[list[Array]], Array], strata: Strata) -> Estimate:
    """The stratified bootstrap. `statistic` takes [samples, runs] for each stratum."""
    random = np.random.default_rng(0)
    drawn = [
        np.vstack([runs, random.choice(runs, (RESAMPLES_OF_RUNS, len(runs)))])
        for runs in map(np.sort, strata)
    ]
    return _intervals(statistic(drawn)[None])[0]


def _estimates(totals: Array) -> list[Estimate]:
    return _intervals(totals[0] / totals[1])


def _intervals(means: Array) -> list[Estimate]:
    """From [estimates, samples], where the first sample is the observed one."""
    mean = means[:, 0]
    means = np.where(np.isnan(means), mean[:, None], means)
    low, high = np.quantile(means, (0.025, 0.975), axis=1)
    # Rounding must not put the mean of equal values outside their interval.
    ends = np.stack([mean, np.minimum(low, mean), np.maximum(high, mean)], 1)
    return [Estimate(*each) for each in ends.tolist()]
