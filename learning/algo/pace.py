"""PACE (arXiv 2402.02468): identify the peer from the history, and be paid for finding out.

The history encoder gives z_t, the actor is π(a | o_t, z_t), and a classifier b(k | z_t) names the
training peer k. PACE is PPO over whole periods, with one more loss and one more reward:

    L    = L_PPO + λ L_cls       L_cls = −log b(k | z_t)      λ is --auxiliary-policy-cls-coef
    r'_t = r_t + c r_id          r_id  = b(k | z_t)           c is --policy-cls-reward-coef

L_cls makes z hold who the peer is, and r_id pays for actions that reveal it. c falls to 0, so the
task has the last word. During a warm-up only L_cls trains, so that r_id means something from the
policy's first step. `--recipe paper` is the authors' form. In a game that it does not know,
`--recipe pace` pays only for each rise of the period's best b, so that dawdling earns nothing.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from environment import EnvSpec, Settings, UserError
from environment.common.settings import (
    Count,
    Duration,
    PositiveDuration,
    WeightOrInf,
    steps_of,
)
from learning.algo.parts import (
    Callback,
    Loss,
    RewardShaper,
    Setup,
)
from learning.algo.pretrained import PretrainedSettings
from learning.algo.reward_shapers import BonusWatch, follow
from learning.algo.supervised_encoder import SupervisedEncoderSettings, SupervisedEncoderUpdate
from learning.metrics import RETURN
from learning.model.belief.settings import BeliefSettings
from learning.model.encoder.batched import reads_history
from learning.model.layers import Linear, short_log_softmax
from learning.model.network import NetworkSettings
from learning.model.policy import LatentPolicy, PolicyOutput
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutStorage


class Classifier(nn.Module):
    """b(k | z): a linear head that names the peer in each seat."""

    def __init__(self, latent_size: int, label_sizes: Sequence[int], gain: float = 1.0) -> None:
        super().__init__()
        self.label_sizes, self._gain = list(label_sizes), gain
        self.head = Linear(latent_size, sum(label_sizes), gain=0.1)

    @classmethod
    def for_policy(cls, policy: LatentPolicy) -> "Classifier":
        assert policy.latent
        return cls(policy.latent_size, policy.spec.label_sizes, policy.latent.readout_gain)

    def forward(self, z: Tensor) -> list[Tensor]:
        """For each seat, [samples, classes] log-probabilities."""
        logits = self.head(z if self._gain == 1 else z * self._gain)
        seats = logits.split(self.label_sizes, 1) if len(self.label_sizes) > 1 else [logits]
        return [short_log_softmax(seat) for seat in seats]


class ClassificationSettings(SupervisedEncoderSettings):
    """Classification loss"""

    auxiliary_policy_cls_coef: WeightOrInf = 0.0
    """Weight of the cross-entropy of naming the peer from z. With `inf` the encoder is trained
    by this alone, apart from the policy."""
    policy_cls_warmup_steps: Duration = 0
    """For this many steps, or share of the run (5%), only this loss trains."""

    @property
    def apart(self) -> bool:
        return math.isinf(self.auxiliary_policy_cls_coef)

    def check(self, config: Config, spec: EnvSpec) -> None:
        switch = "--auxiliary-policy-cls-coef"
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training", "auxiliary_policy_cls_coef")
        if config[BeliefSettings].belief:
            self.needs("--belief none", "auxiliary_policy_cls_coef")
        if not spec.label_names:
            self.needs("peers to tell apart", "auxiliary_policy_cls_coef")
        if not self.auxiliary_policy_cls_coef:
            self.needs(switch, "policy_cls_warmup_steps")
        if not self.apart:
            self.needs(
                f"{switch} inf",
                *SupervisedEncoderSettings.model_fields.keys() - {"history_full_size"},
            )
            if self.history_full_size != config[HistorySettings].history_size:
                self.needs(f"{switch} inf, unless it equals --history-size", "history_full_size")
        elif not reads_history(config) or config[PretrainedSettings].pretrained_encoder_dir:
            raise UserError(f"{switch} inf needs an encoder that reads the history and can learn.")
        if self.encoder_updates:
            self.needs("--encoder-updates none", "encoder_epochs")


def needs_learning_encoder(settings: Settings, config: Config) -> None:
    """Refuse the settings of a loss that trains only z, where no gradient would reach it."""
    is_apart = config[ClassificationSettings].apart or config[BeliefSettings].belief
    if is_apart or config[PretrainedSettings].pretrained_encoder_dir:
        settings.needs("an encoder that learns along with the policy")


class Classification(Loss, Callback):
    """L_cls, from a linear head on z for each peer seat."""

    Settings = ClassificationSettings
    settings: ClassificationSettings
    reads = frozenset({"labels"})
    reads_only_z = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.classifier = Classifier.for_policy(setup.policy)
        if setup.config[NetworkSettings].weight_init == "paper":
            self.classifier.head.start_like_torch()
        self.classifier.to(setup.policy.device)
        self._supervised = None
        if self.settings.apart:
            setup.policy.encoder_learns = False
            self._supervised = SupervisedEncoderUpdate(
                setup, self.settings, self.classifier, self.cross_entropy
            )

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return config[ClassificationSettings].auxiliary_policy_cls_coef > 0

    def trains_alone(self) -> bool:
        setup = self.setup
        return setup.step < steps_of(self.settings.policy_cls_warmup_steps, setup.total_steps)

    def knowledge(self, z: Tensor, labels: Tensor) -> Tensor:
        """[samples, seats]: 1 + log p(true peer) / log(classes), which is 0 at chance or below,
        and 1 when certain."""
        seats = [
            1 + log_probs.gather(1, labels[:, seat, None]) / math.log(max(log_probs.shape[1], 2))
            for seat, log_probs in enumerate(self.classifier(z))
        ]
        return torch.cat(seats, 1).clamp_min(0)

    def loss(self, out: PolicyOutput) -> Tensor | None:
        if self._supervised:
            return None
        return self.settings.auxiliary_policy_cls_coef * self.cross_entropy(out, "classifier")

    def cross_entropy(self, out: PolicyOutput, prefix: str) -> Tensor:
        """The mean over seats, logged under `prefix` with the accuracy."""
        losses = []
        for log_probs, labels in zip(self.classifier(out.z), out.batch["labels"].T, strict=True):
            losses.append(-log_probs.T.gather(0, labels[None]))
            is_right = log_probs.detach().T.max(0).indices == labels
            self.setup.logger.add(f"{prefix}/accuracy", is_right.float().mean())
        loss = out.batch.mean(torch.cat(losses).mean(0))
        self.setup.logger.add(f"{prefix}/loss", loss)
        return loss

    def after_update(self, rollout: RolloutStorage) -> None:
        if self._supervised:
            self._supervised.update(rollout)

    def get_extra_state(self) -> dict[str, Any] | None:
        return self._supervised.state_dict() if self._supervised else None

    def set_extra_state(self, state: Any) -> None:
        if self._supervised:
            self._supervised.load_state_dict(state)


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


class IdentificationReward(RewardShaper):
    """c × r_id, from the z that chose each action."""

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
        self.setup.logger.add("reward/identification", paid.mean())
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
        if teachers := self.setup.teachers:
            return teachers.value_of_knowing * teachers.is_of_use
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
