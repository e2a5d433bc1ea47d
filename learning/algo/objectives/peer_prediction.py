"""Predicting what the peers see and do from the actor's features."""

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Weight
from environment.spaces import ActionSpec
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.layers import MLP
from learning.model.network import NetworkSettings
from learning.model.policy import Pass


class PeerPredictionSettings(CheckedSettings):
    """Peer prediction"""

    auxiliary_peer_obs_pred_coef: Weight = 0.0
    """Weight of the squared error of predicting the peers' observations."""
    auxiliary_peer_act_pred_coef: Weight = 0.0
    """Weight of the cross-entropy of predicting their actions (squared error if continuous)."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not spec.peer_actions:
            self.needs("peers")
        if config[ModeSettings].individual or config[NetworkSettings].tabular_actor:
            self.needs("--joint-training or --latent-training, with an actor that is not a table")


@OBJECTIVES.register("peer_prediction")
class PeerPrediction(Objective):
    """Each loss is a mean over the seats, of the mean over the steps on which that seat acted."""

    Settings = PeerPredictionSettings
    settings: PeerPredictionSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        spec, size = setup.spec, setup.policy.actor.feature_size
        self._sizes = {
            "peer_obs": list(spec.peer_obs_sizes),
            "peer_action": [action.width for action in spec.peer_actions],
        }
        self._weights = {
            "peer_obs": self.settings.auxiliary_peer_obs_pred_coef,
            "peer_action": self.settings.auxiliary_peer_act_pred_coef,
        }
        names = [name for name, weight in self._weights.items() if weight]
        self.reads = frozenset({"peer_acted", *names})
        self.heads = torch.nn.ModuleDict(
            {name: MLP(size, [size], "relu", sum(self._sizes[name])) for name in names}
        )

    def loss(self, out: Pass) -> Tensor:
        batch, terms = out.batch, []
        for name, head in self.heads.items():
            guesses = head(out.actor.features).split(self._sizes[name], 1)
            truths = batch[name].split(self._sizes[name], 1)
            seats = []
            for seat, action in enumerate(self.setup.spec.peer_actions):
                error = _error(
                    guesses[seat], truths[seat], action if name == "peer_action" else None
                )
                seats.append(batch.mean(error, batch["peer_acted"][:, seat]))
            loss = torch.stack(seats).mean(0)
            self.setup.tally.add(f"loss/{name}", loss)
            terms.append(self._weights[name] * loss)
        return torch.stack(terms).sum(0)


def _error(guess: Tensor, truth: Tensor, action: ActionSpec | None) -> Tensor:
    if action is None or action.continuous:
        return (guess - truth).square().mean(1)
    log_probs = torch.cat([part.log_softmax(1) for part in guess.split(action.choices, 1)], 1)
    return -(truth * log_probs).sum(1)
