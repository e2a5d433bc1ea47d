"""The loss that teaches `--agg-func evidence` what one step says about the peer."""

from typing import cast

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.errors import NoEffect
from learning.algo.pace import ClassificationSettings
from learning.algo.parts import Loss
from learning.algo.pretrained import PretrainedSettings
from learning.model.encoder.batched import EncoderSettings
from learning.model.encoder.evidence import EvidenceEncoder
from learning.model.inputs import TokenSettings, token_pictures
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config


class EvidenceSettings(CheckedSettings):
    """What `--agg-func evidence` needs. It has no settings of its own."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[EncoderSettings].sums_evidence and (lack := self._lack(config, spec)):
            raise NoEffect("agg_func", f"--agg-func evidence needs {lack}.")

    def _lack(self, config: Config, spec: EnvSpec) -> str | None:
        tokens, encoder = config[TokenSettings], config[EncoderSettings]
        if spec.pool_size < 2 or spec.learning_seats:
            return "two or more training peer sets"
        if not (tokens.self_obs_mode and tokens.self_action_mode):
            return "--self-obs-mode and --self-action-mode"
        if not tokens.outcome_size(spec):
            return "--has-rew-done or --has-next-obs"
        if encoder.encoder_base != "mlp":
            return "--encoder-base mlp"
        if encoder.act_after_agg:
            return "--no-act-after-agg"
        if token_pictures(config, spec):
            return "--no-history-cnn"
        if config[ClassificationSettings].apart:
            return "a finite --auxiliary-policy-cls-coef"
        return None


class Evidence(Loss):
    """`StepEvidence.loss`, on the token that each step added to the history."""

    Settings = EvidenceSettings
    reads_only_z = True

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        is_frozen = config[PretrainedSettings].pretrained_encoder_dir
        return config[EncoderSettings].sums_evidence and not is_frozen

    def trains_alone(self) -> bool:
        """It joins any loss that does, since z says nothing without it."""
        return any(part.trains_alone() for part in self.setup.parts(Loss) if part is not self)

    def loss(self, out: PolicyOutput) -> Tensor:
        batch, history = out.batch, out.batch.history
        # A step's own token is the first that it had not seen.
        own = history.episodes.starts[history.episode] + history.tokens_seen
        tokens = history.tokens.index_select(0, torch.as_tensor(own, device=history.tokens.device))
        evidence = cast(EvidenceEncoder, out.policy.encoder).pre
        loss = batch.mean(evidence.loss(tokens, batch["peer_id"]))
        self.setup.logger.add("loss/peer_model", loss)
        return loss
