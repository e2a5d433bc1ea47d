"""One rollout: a fixed number of steps from every row."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from learning.storage.batch import Batch
from learning.storage.history import PeriodicHistoryStorage


class RolloutStorage:
    """Named fields, each [steps, rows, ...]. docs/architecture.md lists them."""

    def __init__(
        self, fields: Mapping[str, Tensor], history: PeriodicHistoryStorage | None = None
    ) -> None:
        self.fields, self.history = dict(fields), history
        self.last_value: Tensor | None = None
        """[rows]: the critic's value of what follows the last step."""

    @classmethod
    def from_steps(
        cls, steps: Sequence[Mapping[str, Tensor]], history: PeriodicHistoryStorage | None
    ) -> "RolloutStorage":
        """Stack what each step recorded. A field that some steps lack is zero there."""
        examples = {name: value for step in steps for name, value in step.items()}
        fields = {}
        for name, example in examples.items():
            zeros = torch.zeros_like(example)
            fields[name] = torch.stack([step.get(name, zeros) for step in steps])
        return cls(fields, history)

    def __getitem__(self, name: str) -> Tensor:
        return self.fields[name]

    def __setitem__(self, name: str, field: Tensor) -> None:
        self.fields[name] = field

    @property
    def shape(self) -> tuple[int, int]:
        steps, rows = self["valid"].shape
        return steps, rows

    def flat(self) -> dict[str, Tensor]:
        """The fields with step t of row n at `t * rows + n`."""
        return {name: field.flatten(0, 1) for name, field in self.fields.items()}

    def whole(self) -> Batch:
        """Every step, valid or not, in the order of `flat`."""
        return Batch(self.flat(), history=self.history)

    def state_dict(self) -> dict[str, Any]:
        return {"fields": self.fields, "history": self.history and self.history.state_dict()}
