"""Auxiliary predictions: of the peers (LIAM), transitions (LILI) and best responses' values."""

import torch
from torch import Tensor

from environment import EnvSpec, Settings, UserError
from environment.common.settings import Weight
from environment.spaces import ActionSpec
from learning.algo.pace import needs_learning_encoder
from learning.algo.parts import (
    Loss,
    Setup,
)
from learning.algo.pretrained import PretrainedSettings
from learning.model.distributions import encode_action
from learning.model.inputs import InputSettings
from learning.model.layers import MLP
from learning.model.network import NetworkSettings
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config, ModeSettings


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


class PeerPrediction(Loss):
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

    def loss(self, out: PolicyOutput) -> Tensor:
        batch, terms = out.batch, []
        for name, head in self.heads.items():
            guesses = head(out.actor.features).split(self._sizes[name], 1)
            truths = batch[name].split(self._sizes[name], 1)
            seats = []
            for seat, action in enumerate(self.setup.spec.peer_actions):
                error = prediction_error(
                    guesses[seat], truths[seat], action if name == "peer_action" else None
                )
                seats.append(batch.mean(error, batch["peer_acted"][:, seat]))
            loss = torch.stack(seats).mean(0)
            self.setup.logger.add(f"loss/{name}", loss)
            terms.append(self._weights[name] * loss)
        return torch.stack(terms).sum(0)


def prediction_error(guess: Tensor, truth: Tensor, action: ActionSpec | None) -> Tensor:
    """[steps]: the cross-entropy of an encoded discrete action, or else the squared error."""
    if action is None or action.continuous:
        return (guess - truth).square().mean(1)
    log_probs = torch.cat([part.log_softmax(1) for part in guess.split(action.choices, 1)], 1)
    return -(truth * log_probs).sum(1)


class TransitionSettings(CheckedSettings):
    """Transition prediction"""

    auxiliary_transition_pred_coef: Weight = 0.0
    """Weight of the squared errors of predicting the reward and the next observation."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training")
        needs_learning_encoder(self, config)


class TransitionPrediction(Loss):
    Settings = TransitionSettings
    settings: TransitionSettings
    reads = frozenset({"final_obs", "reward"})

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        spec, networks = setup.spec, setup.config[NetworkSettings]
        self.head = MLP(
            setup.config[InputSettings].size(spec) + spec.action.width,
            networks.hidden_dims,
            networks.act_func,
            outputs=1 + spec.obs_size,
            latent_size=setup.policy.latent_size,
        )

    def loss(self, out: PolicyOutput) -> Tensor:
        batch = out.batch
        action = encode_action(batch["action"], self.setup.spec.action)
        guess = self.head(torch.cat([batch["obs"], action], 1), out.z)
        reward_error = (guess[:, 0] - batch["reward"]).square()
        loss = batch.mean(reward_error + (guess[:, 1:] - batch["final_obs"]).square().mean(1))
        self.setup.logger.add("loss/transition", loss)
        return self.settings.auxiliary_transition_pred_coef * loss


class QHead(Loss):
    """Fits Q(o, a) to the returns of an individual run, for VBPE's --value-obj."""

    Settings: type[Settings] = ModeSettings  # type: ignore[misc]

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return config[ModeSettings].individual and config[ModeSettings].value_obj

    def loss(self, out: PolicyOutput) -> Tensor:
        q = out.q.gather(1, out.batch["action"]).squeeze(1)
        loss = 0.5 * out.batch.mean((q - out.batch["return"]).square())
        self.setup.logger.add("loss/q", loss)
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


class ValuePrediction(Loss):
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

    def loss(self, out: PolicyOutput) -> Tensor:
        teachers = self.setup.best_responses
        assert teachers
        with torch.no_grad():
            target = teachers.consult(out.batch).value * teachers.policy.reward_unit
        loss = out.batch.mean((self.head(out.batch["obs"], out.z).squeeze(1) - target).square())
        self.setup.logger.add("loss/value_prediction", loss)
        return self.settings.auxiliary_value_pred_coef * loss
