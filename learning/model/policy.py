"""The policy: an encoder and latent, where there are any, an actor and a critic."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from environment import EnvSpec, UserError
from learning.config import Config
from learning.mode import ModeSettings
from learning.model import distributions, encoders
from learning.model.distributions import ActionSettings, Distribution
from learning.model.encoders import Encoder, EncoderSettings, HistoryEncoder
from learning.model.inputs import InputSettings, TokenSettings
from learning.model.latents import Latent, LatentSettings, make_latent
from learning.model.network import Heads, Network, NetworkOutput, NetworkSettings, Table
from learning.model.normalisers import RunningMoments
from learning.storage.batch import Batch
from learning.storage.context import HistorySettings
from learning.storage.minibatches import Batching

ACTION_GAIN = 0.01


@dataclass(frozen=True)
class Outputs:
    """What an algorithm needs the policy to compute."""

    critic: bool = True
    q_head: bool = False
    """The critic also gives a value for each action."""
    greedy: bool = False
    """The actor gives Q-values, and takes the best."""
    dueling: bool = False


class LatentPolicy(nn.Module):
    """Every mode's networks. `policy(batch)` gives a `Pass`, from which results are read.

    In the individual mode actor and critic have one copy for each opponent, and so has the
    critic of a latent policy without `--use-latent-critic`.
    """

    def __init__(self, config: Config, spec: EnvSpec, outputs: Outputs) -> None:
        super().__init__()
        check_networks(config, spec, outputs)
        self.config, self.spec, self.outputs = config, spec, outputs
        mode, networks, inputs = (
            config[ModeSettings],
            config[NetworkSettings],
            config[InputSettings],
        )
        self.encoder, self.latent = _make_encoder(config, spec)
        self.encoder_learns = True
        """False when the encoder is frozen, or trained apart from the policy."""
        self.latent_size = self.latent.size if self.latent else 0
        self.obs_moments = RunningMoments(spec.obs_size) if inputs.normalize_obs else None
        self.return_moments = RunningMoments(1) if inputs.normalize_reward else None

        def network(heads: Heads, tabular: bool, latent: bool, extra: int = 0) -> Network | Table:
            copies = 1 if latent or mode.joint_training else spec.pool_size
            if tabular:
                return Table(spec, heads, copies)
            size = inputs.size(spec) + extra
            return Network(networks, spec, heads, size, self.latent_size * latent, copies)

        actor_heads, critic_heads = self._actor_heads(), self._critic_heads()
        if networks.share_actor_critic:
            actor_heads, critic_heads = {**actor_heads, **critic_heads}, {}
        self.actor = network(actor_heads, networks.tabular_actor, mode.latent_training)
        self.critic = None
        if critic_heads:
            latent = self.critic_sees_latent = mode.use_latent_critic
            self.critic = network(critic_heads, networks.tabular_critic, latent, spec.state_size)
        self.memory_size = self.actor.memory_size + (self.critic.memory_size if self.critic else 0)
        self.log_std = None
        self._distribution: type[Distribution] = distributions.Categorical
        if outputs.greedy:
            self._distribution = distributions.Greedy
        elif spec.action.continuous:
            action = config[ActionSettings]
            self._distribution = distributions.CONTINUOUS[action.action_dist]
            if action.action_dist == "gaussian":
                shape = (self.actor.copies, spec.action.width)
                self.log_std = nn.Parameter(torch.full(shape, action.log_std_init))
        self.eval()

    def forward(self, batch: Batch, encoded: Tensor | None = None) -> "Pass":
        """`encoded` is the acting form's result; without it the learning form is run."""
        return Pass(self, batch, encoded)

    def distribution(self, parameters: Tensor, mask: Tensor | None = None) -> Distribution:
        return self._distribution(parameters, self.spec.action, mask)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def reads_history(self) -> bool:
        return isinstance(self.encoder, HistoryEncoder)

    @property
    def knows_peer(self) -> bool:
        """Whether acting needs the peer's identity, so that only training peers can be played."""
        return self.actor.copies > 1 or self.config[EncoderSettings].knows_peer

    @property
    def batching(self) -> Batching:
        chunk_length = self.config[NetworkSettings].rnn_chunk_length if self.memory_size else None
        return Batching(self.reads_history, chunk_length)

    @property
    def reward_unit(self) -> Tensor | float:
        """The environment's reward that one unit of training reward stands for."""
        deviation = self.return_moments.deviation.float() if self.return_moments else 1.0
        return deviation / self.config[InputSettings].reward_scale

    def _actor_heads(self) -> Heads:
        action = self.spec.action
        if self.outputs.greedy:
            return {"action": (action.width, 1.0)} | (
                {"base": (1, 1.0)} if self.outputs.dueling else {}
            )
        has_spread = action.continuous and self.config[ActionSettings].action_dist != "gaussian"
        return {"action": (action.width * (1 + has_spread), ACTION_GAIN)}

    def _critic_heads(self) -> Heads:
        heads = {"value": (1, 1.0)} if self.outputs.critic else {}
        return heads | ({"q": (self.spec.action.width, ACTION_GAIN)} if self.outputs.q_head else {})


class Pass:
    """The policy applied to a batch. Each result is computed when it is first read."""

    def __init__(self, policy: LatentPolicy, batch: Batch, encoded: Tensor | None) -> None:
        self.policy, self.batch = policy, batch
        if encoded is not None:
            self.encoded = encoded

    @cached_property
    def encoded(self) -> Tensor:
        assert self.policy.encoder
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.policy.encoder_learns):
            return self.policy.encoder.forward(self.batch)

    @cached_property
    def z(self) -> Tensor:
        assert self.policy.latent
        return self.policy.latent.forward(self.encoded, self.batch.get("noise"))

    @cached_property
    def actor(self) -> NetworkOutput:
        policy, memory = self.policy, self.batch.get("memory")
        memory = None if memory is None else memory[:, : policy.actor.memory_size]
        z = self.z if policy.latent else None
        return policy.actor.forward(self.batch, self.batch["obs"], z, memory)

    @cached_property
    def critic(self) -> NetworkOutput:
        policy, x = self.policy, self.batch["obs"]
        if policy.critic is None:
            return self.actor
        memory, state = self.batch.get("memory"), self.batch.get("state")
        memory = None if memory is None else memory[:, policy.actor.memory_size :]
        x = x if state is None else torch.cat([x, state], 1)
        z = self.z if policy.critic_sees_latent else None
        return policy.critic.forward(self.batch, x, z, memory)

    @cached_property
    def distribution(self) -> Distribution:
        policy, heads = self.policy, self.actor.heads
        parameters = heads["action"]
        if policy.outputs.dueling:
            parameters = parameters - parameters.mean(1, keepdim=True) + heads["base"]
        if policy.log_std is not None:
            log_std: Tensor = policy.log_std
            if len(log_std) > 1:
                log_std = log_std.index_select(0, self.batch["policy_id"])
            parameters = torch.cat([parameters, log_std.expand_as(parameters)], 1)
        return policy.distribution(parameters, self.batch.get("mask"))

    @property
    def value(self) -> Tensor:
        """[steps], in units of training reward."""
        if self.policy.outputs.greedy:
            return self.q.amax(1)
        return self.critic.heads["value"].squeeze(1)

    @property
    def q(self) -> Tensor:
        """[steps, actions]."""
        return (
            self.distribution.parameters if self.policy.outputs.greedy else self.critic.heads["q"]
        )

    def next_memory(self, with_critic: bool) -> Tensor:
        """The recurrent state after an acting step. Unless asked for, the critic's stays."""
        parts = [self.actor.memory]
        if self.policy.critic:
            stale = self.batch["memory"][:, self.policy.actor.memory_size :]
            parts.append(self.critic.memory if with_critic else stale)
        return torch.cat([part for part in parts if part is not None], 1)


def check_networks(config: Config, spec: EnvSpec, outputs: Outputs) -> None:
    """Refuse networks that cannot be put together."""
    mode, networks, inputs = config[ModeSettings], config[NetworkSettings], config[InputSettings]
    if not outputs.critic:
        networks.needs("an algorithm with a critic", "share_actor_critic", "tabular_critic")
        mode.needs("an algorithm with a critic", "use_latent_critic")
    if networks.share_actor_critic and mode.latent_training and not mode.use_latent_critic:
        raise UserError("--share-actor-critic on a latent policy needs --use-latent-critic.")
    if networks.share_actor_critic and spec.state_size:
        raise UserError("--share-actor-critic cannot keep this task's critic-only state apart.")
    if (networks.tabular_actor and mode.latent_training) or (
        networks.tabular_critic and (mode.use_latent_critic or spec.state_size)
    ):
        raise UserError("A table cannot take a latent or state: drop --tabular-actor or -critic.")
    is_plain = inputs.size(spec) == spec.obs_size and not inputs.normalize_obs
    if (networks.tabular_actor or networks.tabular_critic) and not is_plain:
        raise UserError("A table needs plain observations: drop --all-has-… and --normalize-obs.")
    if (outputs.q_head or outputs.greedy) and len(spec.action.choices) != 1:
        raise UserError("Q-values (--algo dqn, --value-obj) need a Discrete action space.")


def _make_encoder(config: Config, spec: EnvSpec) -> tuple[Encoder | None, Latent | None]:
    settings = config[EncoderSettings]
    if not config[ModeSettings].latent_training:
        return None, None
    if settings.identity_encoder:
        return encoders.IdentityEncoder(spec.pool_size), Latent(spec.pool_size)
    latent = make_latent(config[LatentSettings])
    if settings.emb_encoder:
        return encoders.EmbeddingEncoder(spec.pool_size, latent.input_size), latent
    if not config[HistorySettings].use_history:
        return encoders.BlindEncoder(latent.size), Latent(latent.size)
    encoder_class = encoders.ENCODERS[settings.encoder_base]
    return encoder_class(config, config[TokenSettings].size(spec), latent.input_size), latent
