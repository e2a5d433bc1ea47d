"""The latest steps of every row, kept over many rollouts."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from learning.storage.batch import NEXT, Batch
from learning.storage.context import Places
from learning.storage.history import PeriodicHistoryStorage
from learning.storage.rollout import RolloutStorage


class Replay:
    """A ring of `capacity` steps for each row, with the tokens that their latents need."""

    def __init__(
        self, capacity: int, names: Collection[str], history: PeriodicHistoryStorage | None
    ) -> None:
        """Keeps the fields `names`, and their `next_` forms, where a rollout has them."""
        self._capacity, self._names, self._history = capacity, {*names, "valid", "period"}, history
        self._fields: dict[str, Tensor] = {}
        self._added = 0

    def add(self, rollout: RolloutStorage) -> None:
        steps, rows = rollout.shape
        slots = torch.arange(self._added, self._added + steps) % self._capacity
        for name, field in rollout.fields.items():
            if name.removeprefix(NEXT) in self._names:
                if name not in self._fields:
                    self._fields[name] = field.new_zeros(self._capacity, rows, *field.shape[2:])
                self._fields[name][slots] = field
        self._added += steps
        if self._history and rollout.history:
            self._history.extend(rollout.history)
            oldest = self._added % self._capacity if self._added >= self._capacity else 0
            self._history.discard_before(Places(*self._fields["place"][oldest].cpu().numpy().T))

    def sample(self, size: int, opponents: int = 1) -> Batch:
        """About `size` steps, the same number for each opponent; whole periods with a history."""
        valid = self._fields["valid"][: self._added]
        steps, rows = valid.shape
        if self._history:
            index = self._whole_periods(size)
        else:
            each = -(-size // opponents)
            # Rows take opponents in turn, and so do these flat indices.
            draws = torch.randint(steps * rows // opponents, (opponents, each))
            index = (draws * opponents + torch.arange(opponents)[:, None]).flatten()
            index = index.to(valid.device)
        flat = {name: field.flatten(0, 1) for name, field in self._fields.items()}
        return Batch(flat, index[flat["valid"][index]], self._history)

    def state_dict(self) -> dict[str, Any]:
        # A slice would be saved with all that lies behind it; a copy of most of it costs memory.
        fields = {name: field[: self._added] for name, field in self._fields.items()}
        if 2 * self._added < self._capacity:
            fields = {name: field.clone() for name, field in fields.items()}
        history = self._history and self._history.state_dict()
        return {"fields": fields, "added": self._added, "history": history}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        self._added = state["added"]
        for name, saved in state["fields"].items():
            self._fields[name] = saved.new_zeros(self._capacity, *saved.shape[1:], device=device)
            self._fields[name][: len(saved)] = saved
        if self._history:
            self._history.load_state_dict(state["history"])

    def _whole_periods(self, size: int) -> Tensor:
        period = self._fields["period"][: self._added]
        steps, rows = period.shape
        chosen: list[Tensor] = []
        while size > 0:
            time, row = divmod(int(torch.randint(steps * rows, ())), rows)
            chosen.append((period[:, row] == period[time, row]).nonzero()[:, 0] * rows + row)
            size -= len(chosen[-1])
        return torch.cat(chosen)
