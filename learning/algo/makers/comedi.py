"""Cross-play optimised, mixed-play enforced diversity (arXiv 2310.15414)."""

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array, Rows
from learning.algo.makers.base import LENGTH, RETURN, Maker, episode_means
from learning.algo.parts import Setup, Steering
from learning.model.policy import PolicyOutput
from learning.settings import RunSettings
from learning.storage.rollout import RolloutStorage

PROBE_SHARE = 0.1
"""Of the episodes, those that only measure how the other earlier members do with the newest."""


class CoMeDi(Maker, Steering):
    """Only the last member π learns, for J(π, π) − α J(π, π*) + β J_mixed. Its rival π* is the
    earlier member that does best with it, and takes either side as often.

    A mixed episode is self-play, but until a random time the rival takes one side's steps with
    probability ½. Only the rest is learned from, so π cannot spot a stranger and then sabotage it.
    """

    name = "comedi"
    _saved = (*Maker._saved, "is_mixed", "mixed_steps", "rival_seats")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.newest = setup.member = self.size - 1
        envs = len(self._open)
        self.is_mixed = np.zeros(envs, bool)
        self.mixed_steps = np.zeros(envs, np.int64)
        """The steps of each environment's episode that the rival may still take."""
        self.rival_seats = np.zeros((envs, len(self.is_peer_seat)), bool)
        if (moments := setup.policy.obs_moments) and setup.config[RunSettings].init_from:
            moments.is_frozen = True  # Or the earlier members would change.

    @property
    def rival(self) -> int:
        """One that has not been measured yet comes first."""
        totals = self.record[self.newest, :-1] + self.record[:-1, self.newest]
        return int(np.nan_to_num(episode_means(totals)[:, RETURN], nan=np.inf).argmax())

    def coefficients(self) -> Array:
        table, newest, rival = np.zeros((self.size, self.size)), self.newest, self.rival
        table[newest, newest] = 1 + self.settings.mixed_play_weight
        table[newest, rival] = table[rival, newest] = -self.settings.cross_play_weight / 2
        return table

    def probabilities(self) -> Array:
        table = super().probabilities()
        is_newest = np.arange(self.size) == self.newest
        is_probe = (is_newest[:, None] ^ is_newest) & (table == 0)
        if not is_probe.any():
            return table
        return np.asarray((1 - PROBE_SHARE) * table + PROBE_SHARE * is_probe / is_probe.sum())

    def match(self, envs: Rows, before: Array, episode: Array) -> Array:
        members, weight = super().match(envs, before, episode), self.settings.mixed_play_weight
        mixing, time, side = torch.rand(3, len(envs)).numpy()
        length = episode_means(self.record)[self.newest, self.newest, LENGTH]
        length = np.nan_to_num(length, nan=self.setup.spec.horizon or 0)
        self.is_mixed[envs] = (members == self.newest).all(1) & (mixing < weight / (1 + weight))
        self.mixed_steps[envs] = time * length * self.is_mixed[envs]
        self.rival_seats[envs] = self.is_peer_seat ^ (side[:, None] < 0.5)
        # An episode whose mixed part is empty is plain self-play, and says how long one lasts.
        self.is_mixed[envs] = self.mixed_steps[envs] > 0
        return members

    def steer(self, decision: PolicyOutput, action: Tensor, record: dict[str, Tensor]) -> Tensor:
        is_mixing = self.mixed_steps > 0
        is_cross_play = is_mixing & (torch.rand(len(is_mixing)).numpy() < 0.5)
        flags = np.broadcast_arrays(
            self.is_mixed[:, None], is_mixing[:, None], self.rival_seats & is_cross_play[:, None]
        )
        by_row = torch.from_numpy(np.reshape(flags, (3, -1))).to(action.device)
        record["steered"], record["is_mixing"], is_taken = by_row
        self.mixed_steps -= is_mixing
        if not is_cross_play.any():
            return action
        rivals = decision.batch["policy_id"] // self.size * self.size + self.rival
        out = self.setup.policy(decision.batch.replacing({"policy_id": rivals}), critic=False)
        return torch.where(is_taken[:, None], out.distribution.sample(), action)

    def before_update(self, rollout: RolloutStorage) -> None:
        """With no steps, and so no gradient, the earlier members stay exactly as they are."""
        counts = torch.from_numpy(self.coefficients() != 0).to(rollout["valid"].device)
        is_newest = self.by_seat(rollout["policy_id"]) % self.size == self.newest
        learns = (is_newest & counts[self.pairs(rollout)][..., None]).flatten(1)
        rollout["valid"] = rollout["valid"] & learns & ~rollout["is_mixing"]
