"""Predicting the reward and next observation from (o, a, z)."""

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Weight
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.classification import needs_learning_encoder
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.distributions import encode_action
from learning.model.inputs import InputSettings
from learning.model.layers import MLP
from learning.model.network import NetworkSettings
from learning.model.policy import Pass


class TransitionSettings(CheckedSettings):
    """Transition prediction"""

    auxiliary_transition_pred_coef: Weight = 0.0
    """Weight of the squared errors of predicting the reward and the next observation."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training")
        needs_learning_encoder(self, config)


@OBJECTIVES.register("transition")
class TransitionPrediction(Objective):
    Settings = TransitionSettings
    settings: TransitionSettings
    reads = frozenset({"final_obs", "reward"})

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        spec, networks = setup.spec, setup.config[NetworkSettings]
        self.head = MLP(
            setup.config[InputSettings].size(spec) + spec.action.width,
            networks.hidden_dims,
            networks.act_func,
            outputs=1 + spec.obs_size,
            latent_size=setup.policy.latent_size,
        )

    def loss(self, out: Pass) -> Tensor:
        batch = out.batch
        action = encode_action(batch["action"], self.setup.spec.action)
        guess = self.head(torch.cat([batch["obs"], action], 1), out.z)
        reward_error = (guess[:, 0] - batch["reward"]).square()
        loss = batch.mean(reward_error + (guess[:, 1:] - batch["final_obs"]).square().mean(1))
        self.setup.tally.add("loss/transition", loss)
        return self.settings.auxiliary_transition_pred_coef * loss
