"""NT-Xent: latents of the same peer set are drawn together, and others pushed apart."""

from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from environment import EnvSpec
from environment.common.settings import MAX_LAYERS, Limit, Positive, Weight, Whole
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.classification import needs_learning_encoder
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.layers import MLP
from learning.model.policy import Pass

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


@OBJECTIVES.register("contrastive")
class Contrastive(Objective):
    Settings = ContrastiveSettings
    settings: ContrastiveSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        size, layers = setup.policy.latent_size, self.settings.contrastive_n_layers
        self.projection = MLP(size, [size] * (layers - 1), "relu", size if layers else None)

    def loss(self, out: Pass) -> Tensor:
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
        self.setup.tally.add("loss/contrastive", loss)
        return self.settings.contrastive_coef * loss
