"""The values of best responses: learning their Q head, and predicting their critic from z."""

import torch
from torch import Tensor

from environment import EnvSpec, Settings, UserError
from environment.common.settings import Weight
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.classification import needs_learning_encoder
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.inputs import InputSettings
from learning.model.layers import MLP
from learning.model.network import NetworkSettings
from learning.model.policy import Pass
from learning.pretrained import PretrainedSettings


@OBJECTIVES.register("q_head")
class QHead(Objective):
    """Fits Q(o, a) to the returns of an individual run, for VBPE's --value-obj."""

    Settings: type[Settings] = ModeSettings  # type: ignore[misc]

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return config[ModeSettings].individual and config[ModeSettings].value_obj

    def loss(self, out: Pass) -> Tensor:
        q = out.q.gather(1, out.batch["action"]).squeeze(1)
        loss = 0.5 * out.batch.mean((q - out.batch["return"]).square())
        self.setup.tally.add("loss/q", loss)
        return loss


class ValuePredictionSettings(CheckedSettings):
    """Value prediction"""

    auxiliary_value_pred_coef: Weight = 0.0
    """Weight of the squared error of predicting the pretrained critic's value from (o, z)."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training")
        needs_learning_encoder(self, config)
        if self.changed() and not config[PretrainedSettings].pretrained_policy_dir:
            raise UserError("--auxiliary-value-pred-coef needs --pretrained-policy-dir.")


@OBJECTIVES.register("value_prediction")
class ValuePrediction(Objective):
    Settings = ValuePredictionSettings
    settings: ValuePredictionSettings
    uses_best_responses = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        networks, inputs = (
            setup.config[NetworkSettings],
            setup.config[InputSettings].size(setup.spec),
        )
        latent_size = setup.policy.latent_size
        self.head = MLP(inputs, networks.hidden_dims, networks.act_func, 1, latent_size=latent_size)

    def loss(self, out: Pass) -> Tensor:
        teachers = self.setup.best_responses
        assert teachers
        with torch.no_grad():
            target = teachers.consult(out.batch).value * teachers.policy.reward_unit
        loss = out.batch.mean((self.head(out.batch["obs"], out.z).squeeze(1) - target).square())
        self.setup.tally.add("loss/value_prediction", loss)
        return self.settings.auxiliary_value_pred_coef * loss
