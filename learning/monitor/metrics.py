"""Means of named numbers between two lines of the log."""

from typing import Any

import torch
from torch import Tensor


class MetricsLogger:
    """Keeps running totals without reading them, so that a GPU is not kept waiting."""

    def __init__(self) -> None:
        self._totals: dict[str, Tensor | float] = {}
        self._counts: dict[str, int] = {}

    def add(self, name: str, value: Tensor | float) -> None:
        """Every element of `value` counts once in the mean."""
        if isinstance(value, Tensor):
            self._add(name, value.detach().sum(), value.numel())
        else:
            self._add(name, value, 1)

    def count(self, name: str) -> None:
        """How often this was called is logged, in place of a mean."""
        self._add(name, 1.0, int(name not in self._counts))

    def add_columns(self, name: str, values: Tensor) -> None:
        """For [samples, columns]: the mean total of a row, and the mean of each column."""
        self._add(name, values.detach().sum(0), len(values))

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
