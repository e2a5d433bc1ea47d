"""Keeping a Gaussian's mean within the bounds of the actions."""

from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Weight
from learning.algo.parts import Loss
from learning.model.distributions import ActionSettings
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config


class BoundsSettings(CheckedSettings):
    """Bounds loss"""

    bounds_loss_coef: Weight = 0.0
    """Weight of the mean square by which the mean action lies outside ±1 (1e-4 is usual)."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not spec.action.continuous or config[ActionSettings].action_dist == "beta":
            self.needs("Gaussian actions")


class BoundsLoss(Loss):
    Settings = BoundsSettings
    settings: BoundsSettings

    def loss(self, out: PolicyOutput) -> Tensor:
        means = out.distribution.mode()[:, self.setup.spec.action.is_real]
        loss = out.batch.mean((means.abs() - 1).relu().square().mean(1))
        self.setup.logger.add("loss/bounds", loss)
        return self.settings.bounds_loss_coef * loss
