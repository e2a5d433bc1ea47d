"""A reward for knowing who the peer is."""

import math
from typing import Literal

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Count, PositiveDuration, WeightOrInf, steps_of
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.bonus_watch import BonusWatch
from learning.algo.objectives.classification import Classification, ClassificationSettings
from learning.algo.objectives.running_max import follow
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.episodes import RETURN
from learning.mode import ModeSettings
from learning.model.encoders import reads_history
from learning.storage.context import HistorySettings
from learning.storage.rollout import RolloutStorage


class IdentificationSettings(CheckedSettings):
    """Identification reward"""

    policy_cls_reward_coef: WeightOrInf = 0.0
    """Weight of the reward for identifying the peer; `inf` trains on that reward alone."""
    policy_cls_reward_type: Literal["accuracy", "entropy", "information"] = "accuracy"
    """The classifier's probability p of the true peer; minus its entropy over log(classes); or
    1 + log(p) / log(classes), and no less than 0."""
    policy_cls_reward_mode: Literal["full", "diff", "max_full", "max_diff"] = "full"
    """Pay that score, its change, its maximum in the period, or the change of that maximum."""
    policy_cls_reward_decay_steps: PositiveDuration | None = None
    """The weight falls linearly to zero over this many steps, or share of the run (80%)."""
    policy_cls_reward_episodes: Count | None = None
    """Pay only in this many episodes at the start of a period."""
    policy_cls_reward_relative: bool = False
    """The weight is in the game's own units: the return that teachers lose by not knowing the
    peer or, with no teachers, the standard deviation of the latest episodes' returns."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        config[ModeSettings].needs_reward(self)
        if not config[ClassificationSettings].auxiliary_policy_cls_coef:
            self.needs("--auxiliary-policy-cls-coef")
        if not self.policy_cls_reward_coef:
            self.needs("--policy-cls-reward-coef")
        period = config[HistorySettings].history_size
        if not reads_history(config) or (self.policy_cls_reward_episodes or 0) >= period:
            self.needs("a history of more episodes than that", "policy_cls_reward_episodes")
        if math.isinf(self.policy_cls_reward_coef):
            names = "policy_cls_reward_decay_steps", "policy_cls_reward_relative"
            self.needs("a finite --policy-cls-reward-coef", *names)


@OBJECTIVES.register("identification")
class IdentificationReward(Objective):
    Settings = IdentificationSettings
    settings: IdentificationSettings
    reads = frozenset({"latent"})
    level: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._floor = -1.0 if self.settings.policy_cls_reward_type == "entropy" else 0.0
        self._watch = BonusWatch("--policy-cls-reward-coef")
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
        if settings.policy_cls_reward_episodes:
            paid = paid * (rollout.episodes_in_history() < settings.policy_cls_reward_episodes)
        self.setup.tally.add("reward/identification", paid.mean())
        weight, length = settings.policy_cls_reward_coef, settings.policy_cls_reward_decay_steps
        if math.isinf(weight):
            return paid
        bonus = self.setup.ramp(length, weight, 0) * self._unit() * paid
        # A bonus that is gone by half time may lead: the task has the rest of the run to itself.
        if not length or 2 * steps_of(length, self.setup.total_steps) > self.setup.total_steps:
            self._watch.compare(bonus, reward)
        return reward + bonus

    def _unit(self) -> float:
        if not self.settings.policy_cls_reward_relative:
            return 1.0
        if self.setup.teachers:
            return self.setup.teachers.value_of_knowing
        episodes = self.setup.window.episodes
        return float(episodes[:, RETURN].std()) if episodes is not None and len(episodes) else 0.0

    def _scores(self, rollout: RolloutStorage) -> Tensor:
        """[steps, rows, seats], from the z that chose each action."""
        classification = self.setup.objectives["classification"]
        assert isinstance(classification, Classification)
        whole, scores = rollout.whole(), []
        if self.settings.policy_cls_reward_type == "information":
            known = classification.knowledge(whole["latent"], whole["labels"])
            return known.unflatten(0, rollout.shape)
        for seat, log_probs in enumerate(classification.classifier(whole["latent"])):
            if self.settings.policy_cls_reward_type == "accuracy":
                scores.append(log_probs.gather(1, whole["labels"][:, seat, None])[:, 0].exp())
            else:
                most = math.log(max(log_probs.shape[1], 2))
                scores.append((log_probs.exp() * log_probs).sum(1) / most)
        return torch.stack(scores, 1).unflatten(0, rollout.shape)
