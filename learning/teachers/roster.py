"""The teachers that have finished training, and which of them serves each peer set."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array
from learning.model.distributions import Categorical
from learning.model.policy import LatentPolicy
from learning.storage.batch import Batch
from learning.teachers.exam import INFORMED, MISINFORMED, UNTRAINED, Marks

SERVED_SHARE = 0.7
"""A peer is served unless its teacher's gain is clearly below this share of the best gain."""
SHARPNESS = 2.0
"""Multiplies a teacher's logits, to take out the noise that its entropy bonus left."""
_BULK_SAMPLES = 8192


class Roster:
    """A peer's *gain* is its best teacher's return, less that of the first teacher's opening
    episodes, which are as good as random."""

    def __init__(self, pool_size: int) -> None:
        self.policies: list[LatentPolicy] = []
        self.marks: list[Marks] = []
        self.teacher_of = np.full(pool_size, -1)
        """[peer sets]: an index into `policies`, or -1 for a peer that is not served."""
        self.value_of_knowing = 0.0
        """Δ: the return that the first teacher loses by being told a random peer."""
        self.reliance = 0.0
        """Δ as a share of that teacher's gain, from 0 to 1."""

    @property
    def unserved(self) -> Array:
        return np.flatnonzero(self.teacher_of < 0)

    def add(self, policy: LatentPolicy, marks: Marks) -> None:
        self.policies.append(policy)
        self.marks.append(marks)
        first, peers = self.marks[0], np.arange(len(self.teacher_of))
        means = [np.where(m.count[INFORMED], m.mean[INFORMED], -np.inf) for m in self.marks]
        best = np.argmax(means, 0)
        gain = np.max(means, 0) - first.mean[UNTRAINED]
        variance = np.array([m.squared_error[INFORMED] for m in self.marks])[best, peers]
        margin = 2 * np.sqrt(variance + first.squared_error[UNTRAINED])
        is_served = (gain + margin >= SERVED_SHARE * (gain - margin).max()) & np.isfinite(gain)
        self.teacher_of = np.where(is_served, best, -1)
        measured = is_served & (first.count[MISINFORMED] > 0)
        if len(self.marks) == 1 and measured.any():
            loss = (first.mean[INFORMED] - first.mean[MISINFORMED])[measured].mean()
            self.value_of_knowing = loss = max(float(loss), 0.0)
            self.reliance = loss and loss / max(float(gain[measured].mean()), loss)

    def advise(self, fields: dict[str, Tensor], action: Tensor) -> tuple[Tensor, Tensor]:
        """An action drawn from each sample's teacher, and [samples] whether it has one.

        `fields` holds `obs` as the game gave it, `peer_id`, `policy_id` and any `mask`. A sample
        with no teacher keeps its `action`.
        """
        teacher = torch.as_tensor(self.teacher_of, device=action.device)[fields["peer_id"]]
        advised = action.clone()
        for number, policy in enumerate(self.policies):
            for index in filter(len, (teacher == number).nonzero()[:, 0].split(_BULK_SAMPLES)):
                part = {name: field[index] for name, field in fields.items()}
                if policy.obs_moments:
                    part["obs"] = policy.obs_moments.forward(part["obs"])
                distribution = policy.forward(Batch(part)).distribution
                if isinstance(distribution, Categorical):
                    distribution = policy.distribution(SHARPNESS * distribution.parameters)
                advised[index] = distribution.sample()
        return advised, teacher >= 0

    def figures(self) -> dict[str, Any]:
        return {
            "teachers/trained": len(self.policies),
            "teachers/served": float((self.teacher_of >= 0).mean()),
            "teachers/value_of_knowing": self.value_of_knowing,
            "teachers/reliance": self.reliance,
        }
