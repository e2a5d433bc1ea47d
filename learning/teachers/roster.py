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
TOLERATED_SHARE = 0.1
"""No further teacher is trained for less than this share of the pool."""
NO_RELIANCE = 0.05
USEFUL_RELIANCE = 0.1
SHARPNESS = 2.0
"""Multiplies a teacher's logits, to take out the noise that its entropy bonus left."""
_BULK_SAMPLES = 8192


class Roster:
    """A peer's *gain* is its best teacher's return, less that of the first teacher's opening
    episodes, which are as good as random."""

    def __init__(self, pool_size: int) -> None:
        self.policies: list[LatentPolicy] = []
        self.marks: list[Marks] = []
        self.aliases: list[Array] = []
        """For each teacher, [peer sets]: the identity under which it serves each best."""
        self.teacher_of = np.full(pool_size, -1)
        """[peer sets]: an index into `policies`, or -1 for a peer that is not served."""
        self.value_of_knowing = 0.0
        """Δ: a served peer's return with its teacher, less that with the first teacher when that
        is told a random peer."""
        self.reliance = 0.0
        """Δ as a share of the mean gain, from 0 to 1."""
        self._mean_return = self._mean_gain = 0.0

    @property
    def next_peers(self) -> Array:
        """The peer sets that another teacher should meet; none if there is no call for one."""
        everyone, unserved = np.arange(len(self.teacher_of)), np.flatnonzero(self.teacher_of < 0)
        if self._has_fallen_short():
            return everyone[:0]
        if len(unserved) >= TOLERATED_SHARE * len(everyone):
            return unserved
        # Either peers are all alike, or the first teacher has failed all of them alike.
        return everyone if len(self.policies) == 1 and self.reliance < NO_RELIANCE else everyone[:0]

    @property
    def is_of_use(self) -> bool:
        """Teachers that gain little from being told the peer are only short runs without history.
        A student that learned from them would stay with the way to play that they settled on."""
        return self.reliance >= USEFUL_RELIANCE

    def _has_fallen_short(self) -> bool:
        """Whether the latest teacher ended far below the first one, with the same peers. Then the
        game takes longer to learn than a teacher is given, and a fresh start does not help."""
        if len(self.marks) < 2:
            return False
        first, latest = self.marks[0], self.marks[-1]
        met = (latest.count[INFORMED] > 0) & (first.count[INFORMED] > 0)
        gains = [
            (each.mean[INFORMED] - first.mean[UNTRAINED])[met].sum() for each in (latest, first)
        ]
        return bool(gains[0] < SERVED_SHARE * gains[1])

    def headroom(self, student_return: float) -> float:
        """The share of the teachers' mean gain that a student with this return still lacks."""
        if self._mean_gain <= 0:
            return 0.0
        return max(self._mean_return - student_return, 0.0) / self._mean_gain

    def add(self, policy: LatentPolicy, marks: Marks, aliases: Array) -> None:
        self.aliases.append(aliases)
        self.policies.append(policy)
        self.marks.append(marks)
        first, peers = self.marks[0], np.arange(len(self.teacher_of))
        means = [np.where(m.count[INFORMED], m.mean[INFORMED], -np.inf) for m in self.marks]
        best, informed = np.argmax(means, 0), np.max(means, 0)
        gain = informed - first.mean[UNTRAINED]
        variance = np.array([m.squared_error[INFORMED] for m in self.marks])[best, peers]
        margin = 2 * np.sqrt(variance + first.squared_error[UNTRAINED])
        is_served = (gain + margin >= SERVED_SHARE * (gain - margin).max()) & np.isfinite(gain)
        is_served |= self.teacher_of >= 0  # A better teacher for others takes nobody's away.
        self.teacher_of = np.where(is_served, best, -1)
        if is_served.any():
            self._mean_return = float(informed[is_served].mean())
            self._mean_gain = float(gain[is_served].mean())
        if (measured := is_served & (first.count[MISINFORMED] > 0)).any():
            loss = max(float((informed - first.mean[MISINFORMED])[measured].mean()), 0.0)
            self.value_of_knowing, self.reliance = loss, loss and loss / max(self._mean_gain, loss)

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
                part["peer_id"] = index.new_tensor(self.aliases[number])[part["peer_id"]]
                if policy.obs_moments:
                    part["obs"] = policy.obs_moments(part["obs"])
                distribution = policy(Batch(part), critic=False).distribution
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
