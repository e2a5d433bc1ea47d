"""The latest steps of every row, kept over many rollouts."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from learning.storage.batch import NEXT, Batch
from learning.storage.history import HistoryIndex, PeriodicHistoryStorage
from learning.storage.pixels import NO_PICTURES, PixelCodec
from learning.storage.rollout import RolloutStorage


class Replay:
    """A ring of `capacity` steps for each row, with the tokens that their latents need."""

    def __init__(
        self,
        capacity: int,
        names: Collection[str],
        history: PeriodicHistoryStorage | None,
        pixels: PixelCodec = NO_PICTURES,
    ) -> None:
        """Keeps the fields `names`, and their `next_` forms, where a rollout has them."""
        self._capacity, self._names, self._history = capacity, {*names, "valid", "period"}, history
        self._fields: dict[str, Tensor] = {}
        self._added, self._pixels = 0, pixels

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
            oldest = self._fields["place"][self._oldest]
            self._history.discard_before(HistoryIndex(*oldest.cpu().numpy().T))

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
        return Batch(flat, index[flat["valid"][index]], self._history, pixels=self._pixels)

    def state_dict(self) -> dict[str, Any]:
        # A slice would be saved with all that lies behind it; a copy of most of it costs memory.
        fields = {name: field[: self._added] for name, field in self._fields.items()}
        if 2 * self._added < self._capacity:
            fields = {name: field.clone() for name, field in fields.items()}
        history = self._history and self._history.state_dict()
        return {"fields": fields, "added": self._added, "history": history}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        self._added = state["added"]
        for name, saved in self._pixels.pack_fields(state["fields"]).items():
            self._fields[name] = saved.new_zeros(self._capacity, *saved.shape[1:], device=device)
            self._fields[name][: len(saved)] = saved
        if self._history:
            self._history.load_state_dict(state["history"])

    def _whole_periods(self, size: int) -> Tensor:
        """Every period is as likely as any other, and so then is every step."""
        period = self._fields["period"][: self._added]
        oldest, newest = period[self._oldest], period[(self._added - 1) % self._capacity]
        ends = (newest - oldest + 1).cumsum(0)
        chosen: list[Tensor] = []
        while size > 0:
            drawn = int(torch.randint(int(ends[-1]), ()))
            row = int(torch.searchsorted(ends, drawn, right=True))
            number = newest[row] - (ends[row] - 1 - drawn)
            chosen.append((period[:, row] == number).nonzero()[:, 0] * len(ends) + row)
            size -= len(chosen[-1])
        return torch.cat(chosen)

    @property
    def _oldest(self) -> int:
        """The slot of the earliest step that is still kept."""
        return self._added % self._capacity if self._added >= self._capacity else 0
