"""The one rule by which trials, grid points and methods are put in order."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypeVar

Key = TypeVar("Key")
Means = Mapping[str, float]
"""`return`, and `success` where the game has it."""

TIED_SUCCESS, NEAR_ZERO_SUCCESS = 0.01, 0.05


def ranked(scores: Mapping[Key, Means]) -> list[Key]:
    """The best first. Success decides, but return does among those within `TIED_SUCCESS` of the
    best that is left, and among all once that is below `NEAR_ZERO_SUCCESS`."""
    left, order = dict(scores), []
    while left:
        success = {key: means.get("success", 0.0) for key, means in left.items()}
        best = max(success.values())
        least = best - TIED_SUCCESS - 1e-9 if best >= NEAR_ZERO_SUCCESS else 0.0
        tied = (key for key in left if success[key] >= least)
        order.append(max(tied, key=lambda key: (left[key]["return"], success[key])))
        del left[order[-1]]
    return order


def mean_over_seeds(runs: Sequence[Means]) -> dict[str, float]:
    """An outside game may report success only when there is one, so a missing one is 0."""
    names = dict.fromkeys(name for run in runs for name in run)
    return {name: fmean(run.get(name, 0.0) for run in runs) for name in names}
