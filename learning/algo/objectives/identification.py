"""A reward for knowing who the peer is."""

import math
from typing import Literal

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Count, WeightOrInf
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.classification import Classification, ClassificationSettings
from learning.algo.objectives.running_max import follow
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.schedules import ramp
from learning.storage.rollout import RolloutStorage


class IdentificationSettings(CheckedSettings):
    """Identification reward"""

    policy_cls_reward_coef: WeightOrInf = 0.0
    """Weight of the reward for identifying the peer; `inf` trains on that reward alone."""
    policy_cls_reward_type: Literal["accuracy", "entropy"] = "accuracy"
    """The classifier's probability of the true peer, or minus its entropy over log(classes)."""
    policy_cls_reward_mode: Literal["full", "diff", "max_full", "max_diff"] = "full"
    """Pay that score, its change, its maximum in the period, or the change of that maximum."""
    policy_cls_reward_decay_steps: Count | None = None
    """The weight falls linearly to zero over this many steps."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        config[ModeSettings].needs_reward(self)
        if not config[ClassificationSettings].auxiliary_policy_cls_coef:
            self.needs("--auxiliary-policy-cls-coef")
        if not self.policy_cls_reward_coef:
            self.needs("--policy-cls-reward-coef")
        if math.isinf(self.policy_cls_reward_coef):
            self.needs("a finite --policy-cls-reward-coef", "policy_cls_reward_decay_steps")


@OBJECTIVES.register("identification")
class IdentificationReward(Objective):
    Settings = IdentificationSettings
    settings: IdentificationSettings
    reads = frozenset({"latent"})
    level: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._floor = 0.0 if self.settings.policy_cls_reward_type == "accuracy" else -1.0
        seats = len(setup.spec.label_names)
        self.register_buffer("level", torch.full((setup.num_rows, seats), self._floor))

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        settings, valid = self.settings, rollout["valid"]
        mode, paid = settings.policy_cls_reward_mode, self._scores(rollout)
        if mode != "full":
            before, after = follow(
                paid, valid, rollout["period_end"], self.level, self._floor, mode.startswith("max")
            )
            paid = after - before if mode.endswith("diff") else after
        paid = paid.mean(-1) * valid
        self.setup.tally.add("reward/identification", paid.mean())
        weight, length = settings.policy_cls_reward_coef, settings.policy_cls_reward_decay_steps
        return (
            paid if math.isinf(weight) else reward + ramp(self.setup.step, length, weight, 0) * paid
        )

    def _scores(self, rollout: RolloutStorage) -> Tensor:
        """[steps, rows, seats], from the z that chose each action."""
        classification = self.setup.objectives["classification"]
        assert isinstance(classification, Classification)
        whole, scores = rollout.whole(), []
        for seat, log_probs in enumerate(classification.classifier(whole["latent"])):
            if self.settings.policy_cls_reward_type == "accuracy":
                scores.append(log_probs.gather(1, whole["labels"][:, seat, None])[:, 0].exp())
            else:
                most = math.log(max(log_probs.shape[1], 2))
                scores.append((log_probs.exp() * log_probs).sum(1) / most)
        return torch.stack(scores, 1).unflatten(0, rollout.shape)
