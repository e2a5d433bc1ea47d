"""Losses on z alone: its KL or codebook penalty, and NT-Xent between peer sets."""

from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from environment import EnvSpec, UserError
from environment.common.settings import MAX_LAYERS, Count, Limit, Positive, Weight, Whole
from learning.algo.pace import needs_learning_encoder
from learning.algo.parts import (
    Loss,
    Setup,
)
from learning.model.belief.settings import BeliefSettings
from learning.model.encoder.batched import EncoderSettings
from learning.model.encoder.latents import LatentSettings
from learning.model.layers import MLP
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutSettings


class RegulariserSettings(CheckedSettings):
    """Regulariser of a Gaussian or discrete latent"""

    kl_coef: Weight = 0.01
    """Weight of the KL from N(0, I), or from the uniform distribution."""
    kl_cycle: Count | None = None
    """The weight rises from zero over this many steps, again and again."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        latent = config[LatentSettings]
        is_random = not (latent.deterministic_latent or latent.quantize_latent)
        if not self.kl_coef:
            self.needs("a --kl-coef above 0", "kl_cycle")
        elif not (is_random and _has_latent(config)):
            self.needs("a Gaussian or discrete latent")
        if self.kl_coef:
            needs_learning_encoder(self, config)
        rollouts = config[RolloutSettings]
        if self.kl_cycle and self.kl_cycle < 2 * (
            size := rollouts.num_rows(spec) * rollouts.num_steps
        ):
            raise UserError(f"--kl-cycle must be at least two rollouts: {2 * size:,} steps.")


class Regulariser(Loss):
    Settings = RegulariserSettings
    settings: RegulariserSettings

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return _has_latent(config) and not config[LatentSettings].deterministic_latent

    def loss(self, out: PolicyOutput) -> Tensor:
        assert out.policy.latent
        penalty = out.policy.latent.penalty(out.encoded)
        assert penalty is not None
        weight, cycle = 1.0, self.settings.kl_cycle
        if out.policy.latent.is_random:
            weight = self.settings.kl_coef * (self.setup.step % cycle / cycle if cycle else 1)
        loss = out.batch.mean(penalty)
        self.setup.logger.add("loss/latent", loss)
        return weight * loss


def _has_latent(config: Config) -> bool:
    is_learned = (
        config[HistorySettings].use_history and not config[EncoderSettings].identity_encoder
    )
    return config[ModeSettings].latent_training and is_learned and not config[BeliefSettings].belief


# Every pair is compared, so a minibatch is sampled down to keep the memory fixed.
MAX_SAMPLES = 1024


class ContrastiveSettings(CheckedSettings):
    """Contrastive loss"""

    contrastive_coef: Weight = 0.0
    """Weight of NT-Xent on a projection of z, over up to 1,024 steps of each minibatch."""
    contrastive_n_layers: Annotated[Whole, Limit(MAX_LAYERS)] = 2
    """Layers of the projection."""
    contrastive_tau: Positive = 0.1
    """The temperature."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not config[ModeSettings].latent_training or spec.pool_size == 1:
            self.needs("--latent-training against several opponents")
        needs_learning_encoder(self, config)
        if not self.contrastive_coef:
            self.needs("--contrastive-coef")


class Contrastive(Loss):
    Settings = ContrastiveSettings
    settings: ContrastiveSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        size, layers = setup.policy.latent_size, self.settings.contrastive_n_layers
        self.projection = MLP(size, [size] * (layers - 1), "relu", size if layers else None)

    def loss(self, out: PolicyOutput) -> Tensor:
        batch, device = out.batch, out.z.device
        drawn = torch.randperm(len(batch), device=device)[:MAX_SAMPLES]
        points = functional.normalize(self.projection(out.z[drawn]), dim=1)
        itself, peer = (
            torch.eye(len(drawn), dtype=torch.bool, device=device),
            batch["peer_id"][drawn],
        )
        positive = (peer[:, None] == peer) & ~itself
        similarity = (points @ points.T / self.settings.contrastive_tau).masked_fill(itself, -1e9)
        each = -(similarity.log_softmax(1) * positive).sum(1) / positive.sum(1).clamp_min(1)
        zeros = each.new_zeros(len(batch))
        has_positive = zeros.bool().index_copy(0, drawn, positive.any(1))
        loss = batch.mean(zeros.index_copy(0, drawn, each), has_positive)
        self.setup.logger.add("loss/contrastive", loss)
        return self.settings.contrastive_coef * loss
