"""Maximum entropy population (arXiv 2112.11701)."""

import math

import torch
from torch import Tensor

from learning.algo.makers.base import Maker
from learning.storage.batch import Batch
from learning.storage.rollout import RolloutStorage

_BULK_SAMPLES = 4096


class MEP(Maker):
    """Each member plays itself, for r − α log π̄(a | s), where π̄ is the mean of all members."""

    name = "mep"

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        fields = rollout.flat()
        read = {name: field for name, field in fields.items() if name in ("obs", "mask", "action")}
        read["policy_id"] = fields["policy_id"] // self.size * self.size  # The seat's first member.
        steps = torch.arange(reward.numel(), device=reward.device)
        log_mean = [
            self._log_mean_probability(read, chosen, rollout)
            for chosen in steps.split(max(_BULK_SAMPLES // self.size, 1))
        ]
        entropy = -torch.cat(log_mean).view_as(reward) * rollout["valid"]
        self.setup.logger.add("maker/entropy", entropy.sum() / rollout["valid"].sum())
        return reward + self.settings.population_entropy_coef * entropy

    def _log_mean_probability(
        self, fields: dict[str, Tensor], steps: Tensor, rollout: RolloutStorage
    ) -> Tensor:
        """[steps]: log π̄, from one call in which every member sees every one of them."""
        repeated = {name: field[steps.repeat(self.size)] for name, field in fields.items()}
        members = torch.arange(self.size, device=steps.device).repeat_interleave(len(steps))
        repeated["policy_id"] += members
        out = self.setup.policy(Batch(repeated, pixels=rollout.pixels), critic=False)
        log_probs = out.distribution.log_prob(repeated["action"]).view(self.size, -1)
        return log_probs.logsumexp(0) - math.log(self.size)
