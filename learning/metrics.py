"""What training measures: means between two lines of the log, and the totals of its episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array
from learning.storage.rollout import RolloutStorage


class MetricsLogger:
    """Keeps running totals without reading them, so that a GPU is not kept waiting."""

    def __init__(self) -> None:
        self._totals: dict[str, Tensor | float] = {}
        self._counts: dict[str, int] = {}

    def add(self, name: str, value: Tensor | float) -> None:
        """Every element of `value` counts once in the mean."""
        if not isinstance(value, Tensor):
            self._add(name, value, 1)
        elif value.is_cpu and value.numel() == 1:
            self._add(name, value.item(), 1)
        else:
            self._add(name, value.detach().sum(), value.numel())

    def count(self, name: str) -> None:
        """How often this was called is logged, in place of a mean."""
        self._add(name, 1.0, int(name not in self._counts))

    def add_columns(self, name: str, values: Tensor) -> None:
        """For [samples, columns]: the mean total of a row, and the mean of each column."""
        self._add(name, values.detach().sum(0), len(values))

    def add_means(self, name: str, means: Array, samples: int) -> None:
        """`add_columns`, for the columns' means over this many samples."""
        totals = means * samples
        self._add(name, totals.item() if len(totals) == 1 else torch.from_numpy(totals), samples)

    def take(self) -> dict[str, float]:
        """The mean of each name since the last call."""
        means = {}
        for name, total in self._totals.items():
            columns = torch.as_tensor(total, dtype=torch.float64).reshape(-1) / self._counts[name]
            means[name] = columns.sum().item()
            if len(columns) > 1:
                means |= {f"{name}/{number}": mean for number, mean in enumerate(columns.tolist())}
        self._totals, self._counts = {}, {}
        return means

    def state_dict(self) -> dict[str, Any]:
        return {"totals": self._totals, "counts": self._counts}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        self._totals = {
            name: total.to(device) if isinstance(total, Tensor) else total
            for name, total in state["totals"].items()
        }
        self._counts = state["counts"]

    def _add(self, name: str, total: Tensor | float, count: int) -> None:
        self._totals[name] = self._totals[name] + total if name in self._totals else total
        self._counts[name] = self._counts.get(name, 0) + count


RETURN, LENGTH, SUCCESS, COSTS = 0, 1, 2, slice(3, None)
"""The columns of an episode's totals."""


class EpisodeScores:
    """Totals for each episode, in the environment's own reward, carried across rollouts."""

    def __init__(self, num_rows: int, costs: Sequence[str] = ()) -> None:
        self._open, self._costs = np.zeros((num_rows, 3 + len(costs))), costs
        self._first_level = np.full(num_rows, -1.0)
        """The level at which each row's episode began; -1 until there is one."""

    def count(
        self, rollout: RolloutStorage, logger: MetricsLogger, level: float | None = None
    ) -> Array:
        """[episodes, columns] of those that began at this `level`, in the order of their ends."""
        success = rollout.fields.get("signal/success")
        won = torch.zeros_like(rollout["reward"]) if success is None else success
        costs = [rollout.signal(name, "--costs") for name in self._costs]
        each = torch.stack([rollout["reward"], rollout["valid"], won, *costs], -1)
        totals = self._open + each.cpu().double().numpy().cumsum(0)
        rows, times = np.nonzero(rollout["done"].cpu().numpy().T)
        at_ends = totals[times, rows]
        follows_another = np.flatnonzero(rows[1:] == rows[:-1]) + 1
        episodes = at_ends.copy()
        episodes[follows_another] -= at_ends[follows_another - 1]
        self._open = totals[-1].copy()
        np.subtract.at(self._open, rows, episodes)
        episodes[:, SUCCESS] = episodes[:, SUCCESS] > 0.5
        is_current = np.ones(len(rows), bool)
        if level is not None:
            self._first_level[self._first_level < 0] = level
            is_current = self._first_level[rows] == level
            is_current[follows_another], self._first_level[rows] = True, level
        if "steered" in rollout.fields:
            own = ~rollout["steered"].cpu().numpy()[times, rows]
            episodes, times, is_current = episodes[own], times[own], is_current[own]
        if len(episodes):
            logger.add("train/return", torch.from_numpy(episodes[:, RETURN]))
            logger.add("train/length", torch.from_numpy(episodes[:, LENGTH]))
            if success is not None:
                logger.add("train/success", torch.from_numpy(episodes[:, SUCCESS]))
            for name, column in zip(self._costs, episodes[:, COSTS].T, strict=True):
                logger.add(f"train/{name}", torch.from_numpy(column))
        return np.asarray(episodes[is_current][np.argsort(times[is_current], kind="stable")])

    def state_dict(self) -> dict[str, Any]:
        return {"open": self._open, "first_level": self._first_level}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._open, self._first_level = state["open"], state["first_level"]


class EpisodeWindow:
    """The totals of the latest training episodes."""

    def __init__(self, size: int, episodes: Array | None = None) -> None:
        self.size, self.episodes = size, episodes

    def add(self, episodes: Array) -> None:
        known = episodes if self.episodes is None else np.vstack([self.episodes, episodes])
        self.episodes = known[-self.size :]

    def clear(self) -> None:
        self.episodes = None

    def means(self, partial: bool = False) -> Array | None:
        """None until the window is full or, if it may be `partial`, until it has an episode."""
        if self.episodes is None or len(self.episodes) < (1 if partial else self.size):
            return None
        return np.asarray(self.episodes.mean(0))
