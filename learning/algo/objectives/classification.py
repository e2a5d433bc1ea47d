"""Training the encoder to name the peer."""

import math
from typing import Any

import torch
from torch import Tensor

from environment import EnvSpec, Settings, UserError
from environment.common.settings import Count, Duration, Repeats, WeightOrInf, steps_of
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.encoder_school import EncoderSchool
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.classifier import Classifier
from learning.model.encoders import reads_history
from learning.model.network import NetworkSettings
from learning.model.policy import Pass
from learning.pretrained import PretrainedSettings
from learning.storage.context import HistorySettings
from learning.storage.rollout import RolloutStorage


class ClassificationSettings(CheckedSettings):
    """Classification loss"""

    auxiliary_policy_cls_coef: WeightOrInf = 0.0
    """Weight of the cross-entropy of naming the peer from z. With `inf` the encoder is trained
    by this alone, apart from the policy."""
    policy_cls_warmup_steps: Duration = 0
    """For this many steps, or share of the run (5%), only this loss trains."""
    encoder_update_interval: Count | None = None
    """With `inf`: environment steps between trainings of the encoder; by default every rollout."""
    encoder_epochs: Repeats = 1
    """With `inf`: passes over the kept episodes in each training."""
    encoder_updates: Repeats | None = None
    """With `inf`: minibatches in each training, in place of --encoder-epochs."""
    encoder_mini_batch_size: Count = 2048
    """With `inf`: steps in a minibatch, rounded up to whole periods."""
    encoder_max_samples_per_period: Count | None = None
    """With `inf`: the most steps of one period that count in a pass."""
    history_full_size: Count | None = None
    """With `inf`: the episodes kept of each environment; by default ten periods."""

    @property
    def apart(self) -> bool:
        return math.isinf(self.auxiliary_policy_cls_coef)

    def check(self, config: Config, spec: EnvSpec) -> None:
        switch = "--auxiliary-policy-cls-coef"
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training", "auxiliary_policy_cls_coef")
        if not spec.label_names:
            self.needs("peers to tell apart", "auxiliary_policy_cls_coef")
        if not self.auxiliary_policy_cls_coef:
            self.needs(switch, "policy_cls_warmup_steps")
        if not self.apart:
            self.needs(f"{switch} inf", *(n for n in type(self).model_fields if "encoder" in n))
            if self.history_full_size != config[HistorySettings].history_size:
                self.needs(f"{switch} inf, unless it equals --history-size", "history_full_size")
        elif not reads_history(config) or config[PretrainedSettings].pretrained_encoder_dir:
            raise UserError(f"{switch} inf needs an encoder that reads the history and can learn.")
        if self.encoder_updates:
            self.needs("--encoder-updates none", "encoder_epochs")


def needs_learning_encoder(settings: Settings, config: Config) -> None:
    """Refuse the settings of a loss that trains only z, where no gradient would reach it."""
    if config[ClassificationSettings].apart or config[PretrainedSettings].pretrained_encoder_dir:
        settings.needs("an encoder that learns along with the policy")


@OBJECTIVES.register("classification")
class Classification(Objective):
    Settings = ClassificationSettings
    settings: ClassificationSettings
    reads = frozenset({"labels"})

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.classifier = Classifier.for_policy(setup.policy)
        if setup.config[NetworkSettings].weight_init == "paper":
            self.classifier.head.start_like_torch()
        self.classifier.to(setup.policy.device)
        self._school = None
        if self.settings.apart:
            setup.policy.encoder_learns = False
            self._school = EncoderSchool(setup, self.settings, self.classifier, self.cross_entropy)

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

    def loss(self, out: Pass) -> Tensor | None:
        if self._school:
            return None
        return self.settings.auxiliary_policy_cls_coef * self.cross_entropy(out, "classifier")

    def cross_entropy(self, out: Pass, prefix: str) -> Tensor:
        """The mean over seats, logged under `prefix` with the accuracy."""
        losses = []
        for log_probs, labels in zip(self.classifier(out.z), out.batch["labels"].T, strict=True):
            losses.append(-log_probs.T.gather(0, labels[None]))
            is_right = log_probs.detach().T.max(0).indices == labels
            self.setup.tally.add(f"{prefix}/accuracy", is_right.float().mean())
        loss = out.batch.mean(torch.cat(losses).mean(0))
        self.setup.tally.add(f"{prefix}/loss", loss)
        return loss

    def after_update(self, rollout: RolloutStorage) -> None:
        if self._school:
            self._school.attend(rollout)

    def get_extra_state(self) -> dict[str, Any] | None:
        return self._school.state_dict() if self._school else None

    def set_extra_state(self, state: Any) -> None:
        if self._school:
            self._school.load_state_dict(state)
