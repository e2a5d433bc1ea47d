"""PLASTIC (Barrett et al. 2017): play the best response to the likeliest training peer.

    b_i ← b_i · (1 − η (1 − P_i)) / Σ        P_i is the step's probability under peer i's model

With η = 1 that is Bayes' rule. The first stage of training learns each peer's best response, and
the second fits the models to the play that the belief itself leads to.
"""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from environment import EnvSpec
from environment.common.settings import PositiveDuration
from learning.model.belief.base import Belief, State
from learning.model.belief.peer_model import CODE_SIZE, make_peer_model
from learning.model.belief.settings import BeliefSettings
from learning.settings import CheckedSettings, Config
from learning.storage.batch import Batch


class PlasticSettings(CheckedSettings):
    """PLASTIC (--belief plastic)"""

    plastic_eta: Annotated[float, Field(gt=0, le=1)] = 0.2
    """η: the most that one step can take off a peer's weight. 1 is Bayes' rule."""
    plastic_response_steps: PositiveDuration = "85%"
    """The steps, or share of the run, that train the best responses. In the rest the agent plays
    by its belief, and only the models of the peers learn."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[BeliefSettings].belief != "plastic":
            self.needs("--belief plastic")


class Plastic(Belief):
    """z is the one-hot of a training peer set, so one actor holds all the best responses."""

    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        settings = config[PlasticSettings]
        self.eta, self.first_stage = settings.plastic_eta, settings.plastic_response_steps
        self.model = make_peer_model(config, spec)
        self.size, self.reads = spec.pool_size, self.model.reads
        self.codes = nn.Parameter(0.3 * torch.randn(self.size, CODE_SIZE))
        # As for rapport's teachers: a plain one-hot is drowned out by a wide observation.
        self._scale = min(2.5 * math.sqrt(spec.obs_size), 25.0)

    def start(self, rows: int, device: torch.device) -> State:
        return {"log_belief": torch.full((rows, self.size), -math.log(self.size), device=device)}

    def inputs(self, state: State, peer_id: Tensor, stage: int | None) -> dict[str, Tensor]:
        chosen = peer_id if stage == 1 else state["log_belief"].argmax(1)
        return {"belief": self._scale * functional.one_hot(chosen, self.size)}

    def update(self, state: State, step: Batch, stage: int | None) -> State:
        if stage == 1:
            return state
        log_likelihood = self.model.log_likelihood(self.model.features(step), self.codes)
        log_probs = self.model.probabilities(log_likelihood)
        return {"log_belief": polynomial_weights(state["log_belief"], log_probs, self.eta)}


def polynomial_weights(log_belief: Tensor, log_probs: Tensor, eta: float) -> Tensor:
    """PLASTIC's update of [rows, peers] beliefs, in logs so that none is rounded to 0 for good."""
    kept = torch.logaddexp(log_probs.new_tensor(1 - eta).log(), math.log(eta) + log_probs)
    return (log_belief + kept).log_softmax(1)
