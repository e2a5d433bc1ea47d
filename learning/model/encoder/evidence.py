"""`--agg-func evidence`: a history encoder that applies Bayes' rule over the training peer sets.

    h = post(softmax over k of Σ_t log P_k(outcome_t | o_t, a_t))

Pooling has to learn that many faint signs add up, and here that is built in. The likelihoods are
learned from single steps by `algo/losses/evidence.py`, and no other loss reaches them.
"""

import torch
from torch import Tensor, nn

from environment import EnvSpec
from learning.model.belief.peer_model import likelihood_ratio_loss
from learning.model.encoder.batched import EncoderSettings, HistoryEncoder
from learning.model.inputs import TokenSettings
from learning.model.layers import MLP
from learning.model.network import NetworkSettings
from learning.settings import Config

POSTERIOR_SCALE = 10.0
"""Probabilities are small inputs, and a step of the optimiser would hardly change their effect."""


class StepEvidence(nn.Module):
    """[tokens, pool size]: the log-likelihood of each token's outcome under each peer set, up to a
    term that all of them share."""

    is_outcome: Tensor

    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        tokens = config[TokenSettings]
        self._action = slice(spec.obs_size, spec.obs_size + spec.action.width)
        is_outcome = torch.zeros(tokens.size(spec), dtype=torch.bool)
        is_outcome[self._action.stop :][: tokens.outcome_size(spec)] = True
        self.register_buffer("is_outcome", is_outcome, persistent=False)
        layers = config[EncoderSettings].pre_hidden_dims, config[NetworkSettings].act_func
        # Only the loss uses `before`, but a run that starts from these weights needs the pair.
        self.before, self.log_ratio = (
            MLP(tokens.size(spec), *layers, spec.pool_size, output_gain=0.1) for _ in range(2)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        # An episode's last token has no action, and repeats the outcome of the one before.
        is_step = (tokens[:, self._action] != 0).any(1, keepdim=True)
        return self.log_ratio(tokens).detach() * is_step

    def loss(self, tokens: Tensor, peer: Tensor) -> Tensor:
        """[tokens]: the error of naming the peer set before each outcome, and after it."""
        before = self.before(tokens.masked_fill(self.is_outcome, 0))
        return likelihood_ratio_loss(before, self.log_ratio(tokens), peer)


class EvidenceEncoder(HistoryEncoder):
    pre: StepEvidence

    def __init__(self, config: Config, spec: EnvSpec, outputs: int) -> None:
        self._spec = spec
        super().__init__(config, config[TokenSettings].size(spec), outputs)

    def make_pre(self, token_size: int) -> tuple[nn.Module, int]:
        return StepEvidence(self.config, self._spec), self._spec.pool_size

    def project(self, summary: Tensor) -> Tensor:
        return self.post(POSTERIOR_SCALE * summary.softmax(1))
