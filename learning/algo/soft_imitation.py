"""Letting the best responses play some of the training episodes."""

from typing import Literal

import torch
from torch import Tensor

from environment import EnvSpec, Step, UserError
from environment.common.settings import Count, Positive, Share
from learning.algo.parts import (
    Feature,
    Setup,
    Steering,
    TrustRegion,
)
from learning.algo.pretrained import PretrainedSettings
from learning.algo.schedules import ramp
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config
from learning.storage.batch import Batch
from learning.storage.history import HistorySettings


class SoftImitationSettings(CheckedSettings):
    """Soft imitation (PPO)"""

    soft_imitation_init_prob: Share = 0.0
    """The probability, at the start, that the opponent's best response μ plays an episode."""
    soft_imitation_decay_steps: Count | None = None
    """That probability falls to zero over this many steps."""
    soft_imitation_prob_dist: Literal["const", "linear"] = "const"
    """It is the same in every episode of a period, or rises to its full value in the last."""
    soft_imitation_ratio_clip: Positive | None = None
    """In those episodes the clip range is scaled by π_old/μ, up to this."""
    soft_imitation_init_ppo_clip: Positive | None = None
    """Their clip range starts at this, and reaches --clip-param as the probability reaches zero."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not self.soft_imitation_init_prob:
            self.needs("--soft-imitation-init-prob")
        elif not config[PretrainedSettings].pretrained_policy_dir:
            raise UserError("--soft-imitation-init-prob needs --pretrained-policy-dir.")


class SoftImitation(Steering):
    Settings = SoftImitationSettings
    settings: SoftImitationSettings
    requires = Feature.TRUST_REGION
    uses_best_responses = True
    imitating: Tensor
    is_undecided: Tensor
    episode: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("imitating", torch.zeros(setup.num_rows, dtype=torch.bool))
        self.register_buffer("is_undecided", torch.ones(setup.num_rows, dtype=torch.bool))
        self.register_buffer("episode", torch.zeros(setup.num_rows))

    def steer(self, decision: PolicyOutput, action: Tensor, record: dict[str, Tensor]) -> Tensor:
        settings, teachers = self.settings, self.setup.best_responses
        assert teachers
        probability = torch.full_like(
            self.episode, settings.soft_imitation_init_prob * self._remaining
        )
        if settings.soft_imitation_prob_dist == "linear":
            probability *= (self.episode + 1) / self.setup.config[HistorySettings].history_size
        drawn = torch.rand_like(probability) < probability
        self.imitating = torch.where(self.is_undecided, drawn, self.imitating)
        teacher = teachers.consult(decision.batch).distribution
        taught = teacher.sample()
        record |= {"steered": self.imitating, "teacher_log_prob": teacher.log_prob(taught)}
        return torch.where(self.imitating[:, None], taught, action)

    def observe(self, step: Step) -> None:
        self.is_undecided = step.done
        self.episode = (self.episode + step.done).masked_fill(step.period_end, 0)

    def trust_region(self, batch: Batch, region: TrustRegion) -> TrustRegion:
        settings, imitated = self.settings, batch["steered"]
        self.setup.logger.add("policy/imitated", imitated.float().mean())
        log_prob = torch.where(imitated, batch["teacher_log_prob"], region.log_prob)
        centre = (region.log_prob - log_prob).exp()
        if settings.soft_imitation_ratio_clip:
            centre = torch.where(imitated, centre.clamp_max(settings.soft_imitation_ratio_clip), 1)
        extra = (settings.soft_imitation_init_ppo_clip or region.width) - region.width
        return TrustRegion(log_prob, region.width + imitated * self._remaining * extra, centre)

    @property
    def _remaining(self) -> float:
        return ramp(self.setup.step, self.settings.soft_imitation_decay_steps, 1, 0)
