"""How likely a step is under each candidate for the peer. A candidate is a short vector, its code.

A step passes through the network once, and its features then serve for any number of candidates.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from environment import EnvSpec
from learning.model.belief.base import Belief, StepReader
from learning.model.belief.settings import BeliefSettings
from learning.model.layers import MLP
from learning.model.network import NetworkSettings
from learning.settings import Config
from learning.storage.batch import Batch

CODE_SIZE = 16
RATIO_DECAY = 1e-3
"""Where a step's start already rules a peer out, only this keeps its log-ratio from drifting."""


def likelihood_ratio_loss(before: Tensor, ratio: Tensor, peer: Tensor) -> Tensor:
    """[steps], from two classifiers' [steps, peers] logits: `before` and `before + ratio`.

    A density of any game's observations is hard to fit, and a classifier is not. By Bayes' rule
    q(i | o, a, o', r) ∝ q(i | o, a) · P_i(o', r | o, a), so what the second classifier must add to
    the logits of the first is the log-likelihood.
    """
    return (
        functional.cross_entropy(before, peer, reduction="none")
        + functional.cross_entropy(before.detach() + ratio, peer, reduction="none")
        + RATIO_DECAY * ratio.square().mean(1)
    )


class PeerModel(nn.Module, ABC):
    feature_size: int
    reads: frozenset[str]

    @abstractmethod
    def features(self, steps: Batch) -> Tensor:
        """[steps, feature_size]."""

    @abstractmethod
    def log_likelihood(self, features: Tensor, codes: Tensor) -> Tensor:
        """[..., steps, candidates], from [..., steps, features] and [..., candidates, code]."""

    @abstractmethod
    def loss(self, steps: Batch, codes: Tensor, is_told: bool = False) -> Tensor:
        """[steps]: the negative log-likelihood that fits the model and the training peers'
        [pool size, code] `codes` to steps with a `peer_id`. `is_told`: the policy knew it."""

    def probabilities(self, log_likelihood: Tensor) -> Tensor:
        """The logs of numbers from 0 to 1, one for each of the [steps, candidates]."""
        return log_likelihood


class OutcomeModel(PeerModel):
    """P_i(o', r | o, a), from what the ego itself sees, up to a factor that all peers share."""

    feature_size, reads = CODE_SIZE, Belief.reads

    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        widths, activation = _layers(config)
        self.reader = reader = StepReader(config, spec)
        inputs = reader.obs_size + spec.action.width
        self.before = MLP(inputs, widths, activation, 2 * spec.pool_size, output_gain=0.1)
        self.after = MLP(reader.size, widths, activation, CODE_SIZE, output_gain=0.1)

    def features(self, steps: Batch) -> Tensor:
        return self.after(torch.cat(self.reader(steps), 1))

    def log_likelihood(self, features: Tensor, codes: Tensor) -> Tensor:
        return features @ codes.mT

    def loss(self, steps: Batch, codes: Tensor, is_told: bool = False) -> Tensor:
        parts, peer = self.reader(steps), steps["peer_id"]
        # A policy that is told its peer gives it away by its own actions. That calls for a head of
        # its own, or the log-ratio would make up for this one while it unlearns them.
        before = self.before(torch.cat([parts.obs, parts.action], 1)).chunk(2, 1)[is_told]
        ratio = self.log_likelihood(self.after(torch.cat(parts, 1)), codes)
        return likelihood_ratio_loss(before, ratio, peer)

    def probabilities(self, log_likelihood: Tensor) -> Tensor:
        """The shared factor is unknown, so the likeliest candidate's counts as 1."""
        return log_likelihood - log_likelihood.amax(1, keepdim=True)


class ActionModel(PeerModel):
    """P_i(a | s): the peers' actions, given their own observations. A seat that did not act has
    an action of zeros, and so a likelihood of 1."""

    reads = frozenset({"peer_obs", "peer_action"})

    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        self._choices = [count for action in spec.peer_actions for count in action.choices]
        self._options = sum(self._choices)
        self.feature_size = self._options * (CODE_SIZE + 1)
        outputs = self._options * CODE_SIZE
        self.network = MLP(sum(spec.peer_obs_sizes), *_layers(config), outputs, output_gain=0.1)

    def features(self, steps: Batch) -> Tensor:
        return torch.cat([steps["peer_action"], self.network(steps["peer_obs"])], 1)

    def log_likelihood(self, features: Tensor, codes: Tensor) -> Tensor:
        action, weights = features.tensor_split([self._options], -1)
        logits = weights.unflatten(-1, (self._options, CODE_SIZE)) @ codes.mT.unsqueeze(-3)
        log_probs = torch.cat(
            [part.log_softmax(-2) for part in logits.split(self._choices, -2)], -2
        )
        return (action.unsqueeze(-1) * log_probs).sum(-2)

    def loss(self, steps: Batch, codes: Tensor, is_told: bool = False) -> Tensor:
        own = codes.index_select(0, steps["peer_id"])
        return -self.log_likelihood(self.features(steps)[:, None], own[:, None]).flatten()


def make_peer_model(config: Config, spec: EnvSpec) -> PeerModel:
    is_privileged = config[BeliefSettings].belief_evidence == "peer"
    return (ActionModel if is_privileged else OutcomeModel)(config, spec)


def _layers(config: Config) -> tuple[list[int], str]:
    return [config[BeliefSettings].belief_width] * 2, config[NetworkSettings].act_func
