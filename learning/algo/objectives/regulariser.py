"""The latent's own penalty: a KL term, or the losses of a codebook."""

from torch import Tensor

from environment import EnvSpec, UserError
from environment.common.settings import Count, Weight
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.classification import needs_learning_encoder
from learning.collector import RolloutSettings
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.encoders import EncoderSettings
from learning.model.latents import LatentSettings
from learning.model.policy import Pass
from learning.storage.context import HistorySettings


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


@OBJECTIVES.register("regulariser")
class Regulariser(Objective):
    Settings = RegulariserSettings
    settings: RegulariserSettings

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return _has_latent(config) and not config[LatentSettings].deterministic_latent

    def loss(self, out: Pass) -> Tensor:
        assert out.policy.latent
        penalty = out.policy.latent.penalty(out.encoded)
        assert penalty is not None
        weight, cycle = 1.0, self.settings.kl_cycle
        if out.policy.latent.is_random:
            weight = self.settings.kl_coef * (self.setup.step % cycle / cycle if cycle else 1)
        loss = out.batch.mean(penalty)
        self.setup.tally.add("loss/latent", loss)
        return weight * loss


def _has_latent(config: Config) -> bool:
    is_learned = (
        config[HistorySettings].use_history and not config[EncoderSettings].identity_encoder
    )
    return config[ModeSettings].latent_training and is_learned
