"""One step of an agent as a pure function: what happened and a state in, an action and a state out.

It is `Agent.observe` for the step before and then `Agent.act`, with the policy's own modules.
"""

import dataclasses
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from environment import UserError
from learning.acting.player import Player
from learning.checkpoints.trained import new_policy, remembers
from learning.export import spaces
from learning.export.history import FixedSizeHistory, State
from learning.model.belief.settings import BeliefSettings
from learning.model.distributions import Beta, Categorical, Distribution, Gaussian
from learning.model.encoder.batched import BlindEncoder, HistoryEncoder
from learning.model.inputs import InputSettings, TokenSettings
from learning.model.policy import LatentPolicy
from learning.settings import ModeSettings
from learning.storage.batch import Batch
from learning.storage.history import ContextRule, HistorySettings

Tensors = dict[str, Tensor]


class Input(NamedTuple):
    size: int
    """The input is [batch, size]."""
    dtype: torch.dtype = torch.float32


class AgentStep(nn.Module):
    """Takes the tensors that `inputs` names, and gives a dictionary; see docs/export.md.

    The state is one [batch, size] tensor, and zeros mean a new peer.
    """

    def __init__(
        self, policy: LatentPolicy, window: int | None = None, opponent: int | None = None
    ) -> None:
        super().__init__()
        require_exportable(policy, window, opponent)
        config, self.spec = policy.config, policy.spec
        self.policy, self._opponent = _actor_alone(policy, opponent), opponent or 0
        self._additions, self._tokens = config[InputSettings], config[TokenSettings]
        self._is_meta_episode = config[ModeSettings].use_meta_episode
        self._period_episodes = config[HistorySettings].history_size
        self._history = None
        if isinstance(encoder := self.policy.encoder, HistoryEncoder):
            rule = ContextRule.of(config[HistorySettings], seed=0)
            rule = dataclasses.replace(rule, window=window or rule.window)
            self._history = FixedSizeHistory(encoder, rule)
        self._sizes = self._state_sizes() if remembers(policy) else {}
        self.inputs = self._inputs()
        self.requires_grad_(False).eval()

    # Keywords, because a program reads a dictionary by its order, and would mix up its entries.
    def forward(
        self,
        *,
        obs: Tensor,
        mask: Tensor | None = None,
        noise: Tensor | None = None,
        state: Tensor | None = None,
        last_action: Any = None,
        reward: Any = None,
        done: Any = None,
        final_obs: Any = None,
        peer_action: Any = None,
        peer_obs: Any = None,
        final_peer_obs: Any = None,
    ) -> Tensors:
        policy, obs, parts = self.policy, self._normalise(obs), State()
        if state is not None:
            parts = dict(zip(self._sizes, state.split([*self._sizes.values()], 1), strict=True))
            peers = peer_obs, peer_action, final_peer_obs
            observed = self._observe(parts, obs, last_action, reward, done, final_obs, peers)
            parts = _where(parts["has_acted"] > 0, observed, parts)
        zeros = torch.zeros_like(obs[:, 0], dtype=torch.int64)
        given = {
            "obs": torch.cat([obs, *(parts[name] for name in _ADDITIONS if name in parts)], 1),
            "policy_id": zeros,
            "peer_id": zeros + self._opponent,
            "mask": mask,
            "noise": noise,
            "memory": parts.get("hidden_state"),
        }
        fields = {name: field for name, field in given.items() if field is not None}
        encoded = self._history.read(parts) if self._history else None
        if isinstance(policy.encoder, BlindEncoder):
            encoded = obs.new_zeros(obs.shape[0], policy.latent_size)
        decision = policy(Batch(fields), encoded, critic=False)
        outputs = self._outputs(decision.distribution)
        if parts:
            parts |= {"has_acted": torch.ones_like(parts["has_acted"]), "obs": obs}
            if (hidden_state := decision.actor.hidden_state) is not None:
                parts["hidden_state"] = hidden_state
            outputs["next_state"] = torch.cat([parts[name] for name in self._sizes], 1)
        return outputs

    def _observe(
        self,
        before: State,
        obs: Tensor,
        action: Tensor,
        reward: Tensor,
        done: Tensor,
        final_obs: Tensor,
        peers: tuple[Tensor, Tensor, Tensor],
    ) -> State:
        """`Player.observe`. The end of an episode is computed for every row, and kept for some."""
        tokens, (peer_obs, peer_action, final_peer_obs) = self._tokens, peers
        action = spaces.encode_action(self.spec.action, action)
        final_obs = self._normalise(final_obs)
        going_on = before | {
            "reward_and_done": torch.cat([reward, done.float()], 1),
            "action": action,
            "final_obs": torch.zeros_like(final_obs),
        }
        if "times" in before:
            going_on["times"] = before["times"] + torch.tensor([1 / (self.spec.horizon or 1), 0])
        zero, episodes = torch.zeros_like(reward), before["episodes"] + 1
        ended = going_on | {
            "episodes": episodes,
            "times": torch.cat([zero, self._period_fraction(episodes)], 1),
            "final_obs": final_obs,
        }
        if not self._is_meta_episode:
            cleared = (name for name in ("action", "hidden_state") if name in before)
            ended |= {name: torch.zeros_like(before[name]) for name in cleared}
        if self._history:
            action = action if tokens.self_action_mode else peer_action
            token = [before["obs"] if tokens.self_obs_mode else peer_obs, action]
            last = [final_obs if tokens.self_obs_mode else final_peer_obs]
            last.append(torch.zeros_like(action))
            if tokens.has_next_obs:
                token.append(torch.where(done, final_obs, obs))
                last.append(torch.zeros_like(obs))
            if tokens.has_rew_done:
                moments = self.policy.reward_moments
                token += [moments(reward) if moments else reward, done.float()]
                last += [zero, zero + 1]
            time = [going_on["times"][:, :1]] if tokens.has_time_step else []
            time += [self._period_fraction(before["episodes"])] * tokens.has_meta_time_step
            going_on |= self._history.add(before, torch.cat([*token, *time], 1))
            ended |= self._history.add(going_on, torch.cat([*last, *time], 1))
            ended |= self._history.end_episode(ended)
        return _where(done, ended, {name: going_on[name] for name in before})

    def _normalise(self, native: Tensor) -> Tensor:
        obs, moments = spaces.flatten(self.spec.observation, native), self.policy.obs_moments
        return moments(obs) if moments else obs

    def _period_fraction(self, episodes: Tensor) -> Tensor:
        return episodes.clamp_max(self._period_episodes - 1) / self._period_episodes

    def _outputs(self, distribution: Distribution) -> Tensors:
        centre, half_range, low, high = spaces.scaling(self.spec.action)
        if isinstance(distribution, Categorical):
            probabilities = distribution.log_probs.exp()
            return {"action": distribution.mode() + low, "probabilities": probabilities}
        mean = centre + half_range * distribution.mode()
        outputs = {"action": mean.clamp(low, high), "mean": mean}
        if isinstance(distribution, Gaussian):
            return outputs | {"std": half_range * distribution._mean_and_log_std()[1].exp()}
        assert isinstance(distribution, Beta)
        return outputs | dict(zip(("alpha", "beta"), distribution.concentrations, strict=True))

    def _state_sizes(self) -> dict[str, int]:
        spec, additions = self.spec, self._additions
        sizes = {
            "has_acted": 1,
            "episodes": 1,
            "obs": spec.obs_size * bool(self._history and self._tokens.self_obs_mode),
            "reward_and_done": 2 * additions.all_has_rew_done,
            "action": spec.action.width * additions.all_has_last_action,
            "times": 2 * additions.all_has_all_time_steps,
            "final_obs": spec.obs_size * additions.all_has_final_obs,
            "hidden_state": self.policy.hidden_state_size,
            **(self._history.sizes if self._history else {}),
        }
        return {name: size for name, size in sizes.items() if size}

    def _inputs(self) -> dict[str, Input]:
        spec, action, latent = self.spec, self.spec.action, self.policy.latent
        inputs = {"obs": Input(spaces.native_size(spec.observation))}
        if action.has_choices:
            inputs["mask"] = Input(action.width, torch.bool)
        if latent and latent.is_random:
            inputs["noise"] = Input(latent.size)
        if self._sizes:
            inputs |= {
                "state": Input(sum(self._sizes.values())),
                "last_action": Input(action.parts, spaces.scaling(action)[0].dtype),
                "reward": Input(1),
                "done": Input(1, torch.bool),
                "final_obs": inputs["obs"],
            }
        if (watch := Player.watch(self.policy)) != "nothing":
            inputs["peer_action"] = Input(sum(each.width for each in spec.peer_actions))
        if watch == "all":
            inputs["peer_obs"] = inputs["final_peer_obs"] = Input(sum(spec.peer_obs_sizes))
        return inputs


_ADDITIONS = ("reward_and_done", "action", "times", "final_obs")
"""What `RecentPast` puts after an observation, in its order."""


def require_exportable(policy: LatentPolicy, window: int | None, opponent: int | None) -> None:
    """Refuse, by the name of its setting, whatever a graph with a fixed state cannot do."""
    encoder, spec, reason = policy.encoder, policy.spec, None
    if isinstance(encoder, HistoryEncoder):
        if encoder.steps.transformer or encoder.episodes.transformer:
            reason = "its transformer (--encoder-base tf) needs a state that grows with each step"
        elif policy.config[HistorySettings].sample_size:
            reason = "with --sample-size it keeps every episode, so its state has no fixed size"
    if method := policy.config[BeliefSettings].belief:
        reason = f"the update of its belief (--belief {method}) has no exported form"
    if spec.action.is_mixed:
        reason = "its actions mix choices with real numbers"
    if reason:
        raise UserError(f"This agent cannot be exported: {reason}. Play it with load_agent.")
    if window is not None and (window < 1 or not policy.reads_history):
        raise UserError("--window must be 1 or more, for an agent with a history encoder.")
    if policy.knows_peer and not (opponent is not None and 0 <= opponent < spec.pool_size):
        raise UserError(
            "This agent is told which training peer it meets, and is exported for one of them: "
            f"give --opponent, from 0 to {spec.pool_size - 1}."
        )
    if opponent is not None and not policy.knows_peer:
        raise UserError("--opponent is for an agent that is told which training peer it meets.")


def _actor_alone(policy: LatentPolicy, opponent: int | None) -> LatentPolicy:
    """A copy on the CPU with no critics and, of per-opponent networks, only one."""
    is_per_opponent = policy.actor.num_policies > 1
    spec = dataclasses.replace(policy.spec, pool_size=1) if is_per_opponent else policy.spec
    with torch.random.fork_rng(devices=[]):
        alone = new_policy(policy.config, spec)
    alone.critic, alone.cost_critics, alone.critics = None, nn.ModuleList(), []
    alone.hidden_state_size = alone.actor.hidden_state_size
    alone.hidden_state_sizes = [alone.hidden_state_size]
    weights = policy.state_dict()
    for name, target in alone.state_dict().items():
        target.copy_(weights[name][opponent] if is_per_opponent else weights[name])
    return alone


def _where(condition: Tensor, chosen: State, otherwise: State) -> State:
    """The parts of `otherwise`, or in the rows of the [batch, 1] `condition` those of `chosen`."""
    return {name: torch.where(condition, chosen[name], part) for name, part in otherwise.items()}
