"""A schedule in alternating fast and slow stages."""

import numpy as np
import torch
from torch import Tensor

from environment.time_aware.settings import HIGHEST_RATIO, LOWEST_RATIO
from environment.time_aware.wrapper import Clocks

PROFILE_BINS = 40


def stage_ratios(shares: tuple[float, ...], mean: float) -> tuple[float, float]:
    """The fast and the slow ratio: as far apart as they can be, with that mean."""
    fast, slow = sum(shares[::2]), sum(shares[1::2])
    below = min(mean - LOWEST_RATIO, (HIGHEST_RATIO - mean) * fast / slow)
    return mean + below * slow / fast, mean - below


class Stages:
    """Gives each row's ratio, and keeps the mean instability along the schedule."""

    def __init__(self, shares: tuple[float, ...], fast: float, slow: float) -> None:
        self._changes, self._ratios = torch.tensor(shares).cumsum(0)[:-1], (fast, slow)
        self._sums = torch.zeros(2, PROFILE_BINS + 1)

    def at(self, clocks: Clocks, step_seconds: float) -> tuple[Tensor, Tensor]:
        """The ratio of the coming step, and whether that is slow. The last stage never ends."""
        progress = (clocks.steps + 0.5) * step_seconds / clocks.schedule
        self._bins = (progress * PROFILE_BINS).long().clamp(max=PROFILE_BINS).cpu()
        is_slow = torch.bucketize(progress, self._changes.to(progress.device)) % 2 == 1
        return torch.where(is_slow, self._ratios[1], self._ratios[0]), is_slow

    def record(self, instability: Tensor, valid: Tensor) -> None:
        self._sums.index_add_(1, self._bins, torch.stack([instability * valid, valid]).cpu())

    def profile(self) -> list[float | None]:
        """For each equal part of the schedule; None where no episode had a step."""
        means = (self._sums[0] / self._sums[1])[:-1].tolist()
        return [None if np.isnan(mean) else round(mean, 4) for mean in means]
