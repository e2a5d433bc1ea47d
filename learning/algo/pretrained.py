"""Networks from earlier runs, and the settings that ask for them."""

from dataclasses import dataclass

from environment import EnvSpec
from learning.model.encoder.batched import reads_history
from learning.model.inputs import InputSettings
from learning.model.policy import LatentPolicy, PolicyOutput
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.batch import Batch

OPPONENT_ID = "%OPP_ID%"


class PretrainedSettings(CheckedSettings):
    """Pretrained networks"""

    pretrained_policy_dir: str | None = None
    """An individual run whose per-opponent networks are loaded and frozen. With %OPP_ID% in the
    path, one run for each opponent."""
    pretrained_encoder_dir: str | None = None
    """A run whose encoder is loaded and frozen, with its observation normaliser."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not reads_history(config):
            self.needs("an encoder that reads the history", "pretrained_encoder_dir")
        if config[ModeSettings].individual:
            self.needs("--joint-training or --latent-training", "pretrained_policy_dir")
        if self.pretrained_policy_dir:
            reason = "dropping --pretrained-policy-dir, whose networks expect raw observations"
            config[InputSettings].needs(reason, "normalize_obs")


@dataclass(frozen=True)
class BestResponses:
    """A frozen individual policy: one actor and critic for each training opponent."""

    policy: LatentPolicy
    pool: list[str]
    """The peer sets that they were trained against, from `describe_pool`."""

    @property
    def has_q(self) -> bool:
        return self.policy.outputs.q_head or self.policy.outputs.greedy

    def consult(self, batch: Batch) -> PolicyOutput:
        """Their view of another policy's steps, without what it added to its observations."""
        fields = {
            "obs": batch["obs"][:, : self.policy.spec.obs_size],
            "policy_id": batch["policy_id"],
            "mask": batch.get("mask"),
            "state": batch.get("state"),
        }
        return self.policy(Batch({k: v for k, v in fields.items() if v is not None}), critic=False)
