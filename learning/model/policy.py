"""The policy: an encoder and latent, where there are any, an actor and a critic."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from environment import EnvSpec, UserError
from learning.model import distributions
from learning.model.belief.base import Belief
from learning.model.belief.gscu import GSCU
from learning.model.belief.meliba import Meliba
from learning.model.belief.plastic import Plastic
from learning.model.belief.settings import BeliefSettings
from learning.model.convolution import Convolution
from learning.model.costs import CostSettings
from learning.model.distributions import ActionSettings, Distribution
from learning.model.encoder import batched as encoders
from learning.model.encoder.batched import Encoder, EncoderSettings, HistoryEncoder
from learning.model.encoder.evidence import EvidenceEncoder
from learning.model.encoder.latents import Latent, LatentSettings, make_latent
from learning.model.inputs import (
    InputSettings,
    RunningMoments,
    TokenSettings,
    input_pictures,
    pixel_codec,
    token_pictures,
)
from learning.model.network import NETWORKS, Heads, Network, NetworkOutput, NetworkSettings, Table
from learning.settings import Config, ModeSettings
from learning.storage.batch import Batch
from learning.storage.history import ContextRule, HistorySettings, PeriodicHistoryStorage
from learning.storage.pixels import NO_PICTURES
from learning.storage.rollout import Batching

ACTION_GAIN = 0.01
TOKEN_REWARD_CLIP = 10.0
_BELIEFS: dict[str, type[Plastic | Meliba | GSCU]] = {
    "plastic": Plastic,
    "meliba": Meliba,
    "gscu": GSCU,
}


@dataclass(frozen=True)
class Outputs:
    """What an algorithm needs the policy to compute."""

    critic: bool = True
    q_head: bool = False
    """The critic also gives a value for each action."""
    greedy: bool = False
    """The actor gives Q-values, and takes the best."""
    dueling: bool = False
    uniform: bool = False
    """Every legal action is as likely as any other."""


class LatentPolicy(nn.Module):
    """An actor and its critics and, in latent training, the encoder whose z they are given.

    `policy(batch)` gives a `PolicyOutput`. In the individual mode actor and critic have one copy
    for each opponent, and so has the critic of a latent policy without `--use-latent-critic`.
    """

    hidden_from_actor: Tensor | None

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
        self.obs_moments = self.state_moments = None
        if inputs.normalize_obs:
            self.obs_moments = RunningMoments(spec.obs_size, inputs.obs_clip)
        if inputs.normalize_obs and spec.state_size:
            self.state_moments = RunningMoments(spec.state_size, inputs.obs_clip)
        self.register_buffer("hidden_from_actor", _marks(inputs, spec), persistent=False)
        self.return_moments = RunningMoments(1) if inputs.normalize_reward else None
        self.reward_moments = None
        if config[TokenSettings].normalize_token_reward:
            self.reward_moments = RunningMoments(1, TOKEN_REWARD_CLIP)
        self.pixels, pictures = pixel_codec(config, spec), input_pictures(config, spec)

        def network(heads: Heads, tabular: bool, latent: bool, extra: int = 0) -> Network | Table:
            num_policies = 1 if latent or mode.joint_training else spec.num_policies
            if tabular:
                return Table(spec, heads, num_policies)
            size, settings = inputs.size(spec) + extra, networks
            if networks.critic_act_func and "action" not in heads:
                settings = networks.model_copy(update={"act_func": networks.critic_act_func})
            return NETWORKS[settings.network](
                settings, pictures, heads, size, self.latent_size * latent, num_policies
            )

        actor_heads, critic_heads = self._actor_heads(), self._critic_heads()
        if networks.share_actor_critic:
            actor_heads, critic_heads = {**actor_heads, **critic_heads}, {}
        self.actor = network(actor_heads, networks.tabular_actor, mode.latent_training)
        self.critic_sees_latent = mode.use_latent_critic
        like_a_critic = networks.tabular_critic, mode.use_latent_critic, spec.state_size
        self.critic = network(critic_heads, *like_a_critic) if critic_heads else None
        self.cost_critics = nn.ModuleList(
            network({"value": (1, 1.0)}, *like_a_critic) for _ in config[CostSettings].costs
        )
        self.critics: list[Any] = [*([self.critic] if self.critic else []), *self.cost_critics]
        self.hidden_state_sizes = [part.hidden_state_size for part in (self.actor, *self.critics)]
        self.hidden_state_size = sum(self.hidden_state_sizes)
        self.log_std = None
        self.distribution_class: type[Distribution] = distributions.Categorical
        if outputs.greedy:
            self.distribution_class = distributions.Greedy
        elif spec.action.continuous and outputs.uniform:
            self.distribution_class = distributions.Beta
        elif spec.action.continuous:
            action = config[ActionSettings]
            self.distribution_class = distributions.CONTINUOUS[action.action_dist]
            if action.action_dist == "gaussian":
                shape = (self.actor.num_policies, spec.action.width)
                self.log_std = nn.Parameter(torch.full(shape, action.log_std_init))
        self.eval()

    def forward(
        self,
        batch: Batch,
        encoded: Tensor | None = None,
        *,
        z: Tensor | None = None,
        actor: bool = True,
        critic: bool = True,
    ) -> "PolicyOutput":
        """Encoder → z → actor and critics, for the batch's steps.

        `encoded` [steps, encoder outputs] or `z` [steps, latent size] replaces the stages before
        it. An actor or critic that is turned off is run only if it is read after all, and then
        with or without gradients as this call was.
        """
        out = PolicyOutput(self, batch)
        if self.encoder and self.latent:
            if encoded is None and z is None:
                with torch.set_grad_enabled(torch.is_grad_enabled() and self.encoder_learns):
                    encoded = self.encoder(batch)
            out.encoded = encoded
            out.z = self.latent(encoded, batch.get("noise")) if z is None else z
        # Reading a result computes and keeps it.
        if actor:
            _ = out.distribution
        if critic and self.outputs.critic:
            _ = out.value
        if critic and self.cost_critics:
            _ = out.cost_values
        return out

    def distribution(self, parameters: Tensor, mask: Tensor | None = None) -> Distribution:
        """The action distribution with these [steps, ...] outputs of the actor's head."""
        return distributions.make(self.distribution_class, parameters, self.spec.action, mask)

    def new_history(self, num_rows: int, seed: int) -> PeriodicHistoryStorage | None:
        """An empty store for this policy's tokens; None if it reads no history."""
        if not self.reads_history:
            return None
        tokens, rule = (
            self.config[TokenSettings],
            ContextRule.of(self.config[HistorySettings], seed),
        )
        empty = torch.zeros(0, tokens.size(self.spec), device=self.device)
        pixels = self.pixels if tokens.self_obs_mode else NO_PICTURES
        return PeriodicHistoryStorage(num_rows, rule, empty, pixels)

    @property
    def memory_size(self) -> int:
        """The released name of `hidden_state_size`."""
        return self.hidden_state_size

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def reads_history(self) -> bool:
        return isinstance(self.encoder, HistoryEncoder)

    @property
    def belief(self) -> Belief | None:
        """The encoder, if it is one of `--belief`."""
        return self.encoder if isinstance(self.encoder, Belief) else None

    @property
    def knows_peer(self) -> bool:
        """Whether acting needs the peer's identity, so that only training peers can be played."""
        return self.actor.num_policies > 1 or self.config[EncoderSettings].knows_peer

    @property
    def batching(self) -> Batching:
        """Which steps a minibatch must keep together for this policy."""
        chunk_length = (
            self.config[NetworkSettings].rnn_chunk_length if self.hidden_state_size else None
        )
        return Batching(self.reads_history, chunk_length)

    @property
    def reward_unit(self) -> Tensor | float:
        """The environment's reward that one unit of training reward stands for."""
        std = self.return_moments.std.float() if self.return_moments else 1.0
        return std / self.config[InputSettings].reward_scale

    def _actor_heads(self) -> Heads:
        action = self.spec.action
        if self.outputs.greedy:
            return {"action": (action.width, 1.0)} | (
                {"base": (1, 1.0)} if self.outputs.dueling else {}
            )
        if self.outputs.uniform:
            return {"action": (action.width * (1 + action.continuous), 0.0)}
        has_std = action.continuous and self.config[ActionSettings].action_dist != "gaussian"
        return {"action": (action.width * (1 + has_std), ACTION_GAIN)}

    def _critic_heads(self) -> Heads:
        heads = {"value": (1, 1.0)} if self.outputs.critic else {}
        return heads | ({"q": (self.spec.action.width, ACTION_GAIN)} if self.outputs.q_head else {})


class PolicyOutput:
    """What `policy(batch)` gives: `z`, the action `distribution`, the `value` and more."""

    encoded: Any
    """[steps, encoder outputs], in a latent policy."""
    z: Tensor
    """[steps, latent size], in a latent policy."""

    def __init__(self, policy: LatentPolicy, batch: Batch) -> None:
        self.policy, self.batch, self._needs_grad = policy, batch, torch.is_grad_enabled()

    @cached_property
    def actor(self) -> NetworkOutput:
        return self._run(self.policy.actor, *self.actor_inputs(), number=0)

    @cached_property
    def critic(self) -> NetworkOutput:
        return self._criticise(0) if self.policy.critic else self.actor

    @cached_property
    def cost_critics(self) -> list[NetworkOutput]:
        first = int(self.policy.critic is not None)
        return [self._criticise(number) for number in range(first, len(self.policy.critics))]

    @cached_property
    def distribution(self) -> Distribution:
        """π(a | o, z) for each step, with illegal actions masked out."""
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

    @cached_property
    def value(self) -> Tensor:
        """[steps], in units of training reward."""
        if self.policy.outputs.greedy:
            return self.q.amax(1)
        return self.critic.heads["value"].squeeze(1)

    @cached_property
    def cost_values(self) -> Tensor:
        """[steps, cost channels], in units of normalised cost."""
        return functional.softplus(torch.cat([out.heads["value"] for out in self.cost_critics], 1))

    @property
    def q(self) -> Tensor:
        """[steps, actions]."""
        return (
            self.distribution.parameters if self.policy.outputs.greedy else self.critic.heads["q"]
        )

    def next_hidden_state(self, with_critic: bool) -> Tensor:
        """The recurrent state after an acting step. Unless asked for, the critic's stays."""
        parts = [
            self.actor.hidden_state,
            self.batch["memory"][:, self.policy.actor.hidden_state_size :],
        ]
        if with_critic:
            critics = [*([self.critic] if self.policy.critic else []), *self.cost_critics]
            parts[1:] = [out.hidden_state for out in critics]
        return torch.cat([part for part in parts if part is not None], 1)

    def actor_inputs(self) -> tuple[Tensor, Tensor | None]:
        """The observation without what only critics may see, and z if there is one."""
        x, hidden = self.batch["obs"], self.policy.hidden_from_actor
        z = self.z if self.policy.latent_size else None
        return x if hidden is None else x.masked_fill(hidden, 0), z

    def critic_inputs(self) -> tuple[Tensor, Tensor | None]:
        """The observation with any state, and z if critics see it."""
        x, state = self.batch["obs"], self.batch.get("state")
        z = self.z if self.policy.critic_sees_latent else None
        return x if state is None else torch.cat([x, state], 1), z

    def _criticise(self, number: int) -> NetworkOutput:
        return self._run(self.policy.critics[number], *self.critic_inputs(), 1 + number)

    def _run(self, network: nn.Module, x: Tensor, z: Tensor | None, number: int) -> NetworkOutput:
        """As within the policy's call, even if it comes later."""
        hidden_state = self.batch.get("memory")
        hidden_state = (
            None
            if hidden_state is None
            else hidden_state.split(self.policy.hidden_state_sizes, 1)[number]
        )
        with torch.set_grad_enabled(self._needs_grad):
            out: NetworkOutput = network(self.batch, x, z, hidden_state)
        return out


def check_networks(config: Config, spec: EnvSpec, outputs: Outputs) -> None:
    """Refuse networks that cannot be put together."""
    mode, networks, inputs = config[ModeSettings], config[NetworkSettings], config[InputSettings]
    if not outputs.critic:
        networks.needs("an algorithm with a critic", "share_actor_critic", "tabular_critic")
        networks.needs("an algorithm with a critic", "critic_act_func")
        mode.needs("an algorithm with a critic", "use_latent_critic")
    if networks.share_actor_critic and mode.latent_training and not mode.use_latent_critic:
        raise UserError("--share-actor-critic on a latent policy needs --use-latent-critic.")
    if networks.share_actor_critic and (spec.state_size or inputs.critic_only_obs):
        raise UserError("--share-actor-critic cannot keep critic-only state from the actor.")
    if (networks.tabular_actor and mode.latent_training) or (
        networks.tabular_critic and (mode.use_latent_critic or spec.state_size)
    ):
        raise UserError("A table cannot take a latent or state: drop --tabular-actor or -critic.")
    if networks.tabular_actor or networks.tabular_critic:
        reason = "a network: a table needs plain observations"
        inputs.needs(reason, "normalize_obs", *inputs.additions)
    if (outputs.q_head or outputs.greedy) and len(spec.action.choices) != 1:
        raise UserError("Q-values (--algo dqn, --value-obj) need a Discrete action space.")


def _marks(inputs: InputSettings, spec: EnvSpec) -> Tensor | None:
    if not inputs.critic_only_obs:
        return None
    return torch.isin(torch.arange(inputs.size(spec)), torch.tensor(inputs.critic_only_obs))


def _make_encoder(config: Config, spec: EnvSpec) -> tuple[Encoder | None, Latent | None]:
    settings = config[EncoderSettings]
    if not config[ModeSettings].latent_training:
        return None, None
    if method := config[BeliefSettings].belief:
        belief = _BELIEFS[method](config, spec)
        return belief, Latent(belief.size)
    if settings.identity_encoder:
        encoder = encoders.IdentityEncoder(spec.pool_size, settings.identity_scale)
        return encoder, Latent(spec.pool_size)
    latent = make_latent(config[LatentSettings])
    if settings.emb_encoder:
        return encoders.EmbeddingEncoder(spec.pool_size, latent.input_size), latent
    if not config[HistorySettings].use_history:
        return encoders.BlindEncoder(latent.size), Latent(latent.size)
    if settings.sums_evidence:
        return EvidenceEncoder(config, spec, latent.input_size), latent
    cnn, token_size = None, config[TokenSettings].size(spec)
    if pictures := token_pictures(config, spec):
        networks = config[NetworkSettings]
        cnn = Convolution(token_size, pictures, networks.cnn_layers, networks.act_func)
        token_size = cnn.output_size
    history_encoder = encoders.ENCODERS[settings.encoder_base](
        config, token_size, latent.input_size
    )
    if cnn:
        history_encoder.pre = nn.Sequential(cnn, history_encoder.pre)
    return history_encoder, latent
