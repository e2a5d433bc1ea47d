import tracemalloc

import numpy as np
import pytest

from evaluation.statistics import Bootstrap, paired_difference


def bootstrap(values, block=64, seed=0, **options):
    """`values` is [repeats, peers, episodes]."""
    repeats, peers, episodes = values.shape
    flat, peer = values.reshape(-1, episodes), np.arange(repeats * peers) % peers
    totals = Bootstrap(peers, repeats, seed, **options)
    for start in range(0, len(flat), block):
        totals.add(peer[start : start + block], {"x": flat[start : start + block]})
    return totals.scores()["x"]


def test_intervals_match_resampling_whole_periods_within_each_peer():
    random = np.random.default_rng(0)
    # Peers differ widely, and a period's episodes share their luck.
    values = random.exponential(1, (30, 3, 1)) + random.normal(0, 0.3, (30, 3, 4))
    values += [[0], [50], [100]]
    samples = values[random.integers(30, size=(8000, 29, 3)), np.arange(3)].mean(1)
    found = bootstrap(values, resamples=8000)
    for estimate, sample, mean in [
        (found.overall, samples.mean((1, 2)), values.mean()),
        (found.per_episode[2], samples[..., 2].mean(1), values[..., 2].mean()),
        (found.per_peer[1], samples[:, 1].mean(1), values[:, 1].mean()),
    ]:
        assert estimate.mean == pytest.approx(mean)
        ends = np.quantile(sample, [0.025, 0.975])
        assert [estimate.low, estimate.high] == pytest.approx(ends, abs=0.15 * sample.std())
    assert np.allclose(found.table, values.mean(0))


def test_intervals_hold_the_truth_95_times_in_100():
    values = np.random.default_rng(1).normal(size=(5, 10, 2000))
    covered = [each.low < 0 < each.high for each in bootstrap(values).per_episode]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_the_size_of_blocks_does_not_matter():
    values = np.random.default_rng(2).normal(size=(20, 3, 2))
    small, large = (vars(bootstrap(values, block).overall) for block in (1, 100))
    assert small == pytest.approx(large)


def test_missing_values_are_left_out():
    values = np.array([[[1, np.nan], [np.nan, np.nan]], [[3, 8], [np.nan, np.nan]]])
    found = bootstrap(values)
    assert (found.overall.mean, found.overall.low, found.overall.high) == (4, 1, 5.5)
    assert vars(found.per_episode[1]) == {"mean": 8, "low": 8, "high": 8}
    assert found.per_peer[1].to_dict() is None


def test_memory_does_not_grow_with_the_periods():
    def peak(repeats):
        values = np.zeros((repeats, 4, 5))
        tracemalloc.start()
        bootstrap(values)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(500) < 1.5 * peak(50)


@pytest.mark.parametrize(
    ("repeats", "t"), [(2, 12.7062), (5, 2.7764), (100, 1.9842), (10**5, 1.96)]
)
def test_a_paired_difference_has_students_interval(repeats, t):
    values = np.random.default_rng(0).normal(size=repeats)
    margin = t * values.std(ddof=1) / repeats**0.5
    # A peer set that always gives the same difference adds to the mean alone.
    found = paired_difference(np.stack([values, np.full(repeats, 8)], 1))
    assert found.mean == pytest.approx((values.mean() + 8) / 2)
    assert [found.mean - found.low, found.high - found.mean] == pytest.approx(
        [margin / 2] * 2, 1e-3
    )


def test_few_periods_seldom_show_a_difference_that_is_not_there():
    samples = np.random.default_rng(0).normal(size=(1000, 5, 3)) * [1, 2, 4]
    wrong = [not each.low <= 0 <= each.high for each in map(paired_difference, samples)]
    assert np.mean(wrong) == pytest.approx(0.05, abs=0.02)
