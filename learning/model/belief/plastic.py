"""PLASTIC (Barrett et al. 2017): play the best response to the likeliest training peer.

    b_i ← b_i · (1 − η (1 − P_i)) / Σ        P_i is the step's probability under peer i's model

With η = 1 that is Bayes' rule. Training learns each peer's model and its best response.
"""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from environment import EnvSpec
from learning.model.belief.base import Belief, Stage, State
from learning.model.belief.peer_model import CODE_SIZE, make_peer_model
from learning.model.belief.settings import BeliefSettings
from learning.settings import CheckedSettings, Config
from learning.storage.batch import Batch


class PlasticSettings(CheckedSettings):
    """PLASTIC (--belief plastic)"""

    plastic_eta: Annotated[float, Field(gt=0, le=1)] = 0.2
    """η: the most that one step can take off a peer's weight. 1 is Bayes' rule."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[BeliefSettings].belief != "plastic":
            self.needs("--belief plastic")


class Plastic(Belief):
    """z is the one-hot of a training peer set, so one actor holds all the best responses."""

    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        self.eta = config[PlasticSettings].plastic_eta
        self.model_steps = config[BeliefSettings].belief_model_steps
        self.model = make_peer_model(config, spec)
        self.size, self.reads = spec.pool_size, self.model.reads
        self.codes = nn.Parameter(0.3 * torch.randn(self.size, CODE_SIZE))
        # As for rapport's teachers: a plain one-hot is drowned out by a wide observation.
        self._scale = min(2.5 * math.sqrt(spec.obs_size), 25.0)

    def start(self, rows: int, device: torch.device) -> State:
        uniform = torch.full((rows, self.size), -math.log(self.size), device=device)
        return self.end_episodes({"log_belief": uniform}, None)

    def inputs(self, state: State, peer_id: Tensor, stage: Stage | None) -> dict[str, Tensor]:
        if stage is None:
            chosen = state["log_belief"].argmax(1)
        else:
            chosen = state["random_peer"] if stage is Stage.MODEL else peer_id
        return {"belief": self._scale * functional.one_hot(chosen, self.size)}

    def update(self, state: State, step: Batch, stage: Stage | None) -> State:
        if stage is not None:
            return state
        log_likelihood = self.model.log_likelihood(self.model.features(step), self.codes)
        log_probs = self.model.probabilities(log_likelihood)
        return state | {"log_belief": polynomial_weights(state["log_belief"], log_probs, self.eta)}

    def end_episodes(self, state: State, stage: Stage | None) -> State:
        belief = state["log_belief"]
        drawn = torch.randint(self.size, (len(belief),), device=belief.device)
        return state | {"random_peer": drawn}


def polynomial_weights(log_belief: Tensor, log_probs: Tensor, eta: float) -> Tensor:
    """PLASTIC's update of [rows, peers] beliefs, in logs so that none is rounded to 0 for good."""
    kept = torch.logaddexp(log_probs.new_tensor(1 - eta).log(), math.log(eta) + log_probs)
    return (log_belief + kept).log_softmax(1)
