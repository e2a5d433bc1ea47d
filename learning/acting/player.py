"""A policy at play in many rows at once, with all that it remembers, and the one
decide-step-observe loop, which training, evaluation and replays all run."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from environment import BatchedEnv, Observation, Step
from environment.common.arrays import Array, Rows
from environment.common.transfers import on_host
from environment.vector.pool_env import Watch
from learning.acting.recent import RecentPast
from learning.acting.running_belief import RunningBelief
from learning.model.distributions import encode_action
from learning.model.encoder.batched import HistoryEncoder
from learning.model.encoder.incremental import RunningHistory
from learning.model.inputs import InputSettings, TokenSettings, is_privileged
from learning.model.policy import LatentPolicy, PolicyOutput
from learning.settings import ModeSettings
from learning.storage.batch import Batch
from learning.storage.history import ContextRule, HistorySettings
from learning.storage.selection import Masked, Selection


class Player:
    """Training, evaluation and `Agent` all act through this, without gradients.

    Call `decide`, step the environment, then `observe` (or its two halves).
    """

    def __init__(
        self,
        policy: LatentPolicy,
        num_rows: int,
        *,
        seed: int = 0,
        keeps_tokens: bool = False,
        tracks_value: bool = False,
        window: int | None = None,
    ) -> None:
        """`tracks_value` runs a recurrent critic too; `window` limits the history's episodes."""
        config, device = policy.config, policy.device
        self.policy, self._tracks_value = policy, tracks_value
        self._tokens, self._history_settings = config[TokenSettings], config[HistorySettings]
        self._meta_episodes = config[ModeSettings].use_meta_episode
        self._num_rows, self._device = num_rows, device
        self._recent = RecentPast(
            config[InputSettings],
            policy.spec,
            self._history_settings.history_size,
            num_rows,
            device,
        )
        self._hidden_state = torch.zeros(num_rows, policy.hidden_state_size, device=device)
        self.history: RunningHistory | None = None
        if isinstance(policy.encoder, HistoryEncoder):
            rule = ContextRule.of(self._history_settings, seed)
            rule = dataclasses.replace(rule, window=window or rule.window)
            storage = policy.new_history(num_rows, seed) if keeps_tokens else None
            self.history = RunningHistory(policy.encoder, rule, num_rows, device, storage)
        self.belief = RunningBelief(policy.belief, num_rows, device) if policy.belief else None
        takes_masks = not self.belief and (self.history is None or self.history.takes_masks)
        self.has_fixed_shapes = device.type != "cpu" and takes_masks
        """Whether every step makes the same calls, whichever episodes it ends."""

    @staticmethod
    def watch(policy: LatentPolicy) -> Watch:
        """What the environment must report of the peers."""
        if not is_privileged(policy.config):
            return "nothing"
        return "actions" if policy.config[TokenSettings].self_obs_mode else "all"

    def inputs(self, observation: Observation, noisy: bool = True) -> dict[str, Tensor]:
        """The fields from which the policy can compute this moment, now or while learning."""
        policy, state = self.policy, observation.state
        if policy.state_moments and state is not None:
            state = policy.state_moments(state)
        fields = {
            "obs": self._recent.extend(self.normalise(observation.obs)),
            "peer_id": observation.peer_id,
            "policy_id": observation.policy_id,
            "mask": observation.mask,
            "state": state,
            "memory": self._hidden_state.clone() if policy.hidden_state_size else None,
        }
        if policy.latent and noisy:
            fields["noise"] = policy.latent.draw_noise(self._num_rows, self._device)
        if self.belief:
            fields |= self.belief.inputs(observation.peer_id)
        if self.history and self.history.storage:
            fields["place"] = torch.from_numpy(self.history.table.T.copy())
        return {name: field for name, field in fields.items() if field is not None}

    def evaluate(self, inputs: dict[str, Tensor]) -> PolicyOutput:
        """The policy's output for these `inputs`, with z from the running history."""
        return self.policy(
            Batch(inputs), self.history.read() if self.history else None, critic=False
        )

    def decide(self, observation: Observation, noisy: bool = True) -> PolicyOutput:
        """The policy's output for these observations and what it remembers, which is unchanged."""
        return self.evaluate(self.inputs(observation, noisy))

    def observe(self, decision: PolicyOutput, action: Tensor, step: Step) -> None:
        self.observe_action(decision, action, step)
        self.observe_endings(step)

    def observe_action(self, decision: PolicyOutput, action: Tensor, step: Step) -> None:
        """Remember the step itself; episodes that it ended are still open afterwards."""
        if not self._remembers:
            return
        policy, valid = self.policy, self.select(step.valid)
        if policy.hidden_state_size:
            hidden_state = decision.next_hidden_state(self._tracks_value)
            valid.put(self._hidden_state, valid.take(hidden_state))
        self._recent.observe_action(valid, action, step)
        if self.belief:
            final_obs = self.normalise(step.final.obs)
            self.belief.observe(valid, decision.batch["obs"], action, final_obs, step)
        if self.history:
            obs, peers = decision.batch["obs"][:, : policy.spec.obs_size], step.peers
            parts = [
                peers.obs if peers and not self._tokens.self_obs_mode else obs,
                peers.action
                if peers and not self._tokens.self_action_mode
                else encode_action(action, policy.spec.action),
            ]
            if self._tokens.has_next_obs:
                parts.append(self.normalise(step.final.obs))
            if self._tokens.has_rew_done:
                reward, moments = step.reward[:, None], policy.reward_moments
                parts += [moments(reward) if moments else reward, step.done[:, None]]
            self._add_tokens(valid, [valid.take(part) for part in parts])

    def observe_endings(self, step: Step) -> None:
        """Close the episodes and periods that the step ended."""
        if not (self._remembers and (ended := self.select(step.terminated, step.truncated))):
            return
        final_obs = self.normalise(ended.take(step.final.obs))
        if self.history:
            obs = final_obs
            if step.peers and not self._tokens.self_obs_mode:
                obs = ended.take(step.peers.final_obs)
            blank = self._tokens.size(self.policy.spec) - obs.shape[1]
            rest = obs.new_zeros(len(obs), blank - self._tokens.time_size)
            if self._tokens.has_rew_done:
                rest[:, -1] = 1
            self._add_tokens(ended, [obs, rest])
            self.history.end_episodes(ended)
        if self.belief:
            self.belief.end_episodes(ended)
        self._recent.end_episodes(ended, final_obs, keep_action=self._meta_episodes)
        if self.policy.hidden_state_size and not self._meta_episodes:
            ended.fill(self._hidden_state, 0)
        if period_ended := self.select(step.period_end):
            self.start_periods(period_ended, clear=not self._history_settings.pop_oldest_episode)

    def select(self, flags: Tensor, or_flags: Tensor | None = None) -> Selection:
        """The rows where these [rows] flags are true."""
        known = on_host(flags) if or_flags is None else on_host(flags) | on_host(or_flags)
        if self.has_fixed_shapes:
            return Masked(flags if or_flags is None else flags | or_flags, known)
        return self.select_rows(known.nonzero()[0])

    def select_rows(self, rows: Rows) -> Selection:
        return Selection(rows, self._num_rows, self._device)

    def start_periods(self, rows: Rows | Selection, clear: bool = True) -> None:
        rows = rows if isinstance(rows, Selection) else self.select_rows(rows)
        self._recent.clear(rows)
        if self.policy.hidden_state_size:
            rows.fill(self._hidden_state, 0)
        if self.history and clear:
            self.history.forget(rows)
        if self.belief:
            self.belief.forget(rows)

    def branch(self, rows: Array) -> "Player":
        """A player whose rows are copies of these, which may repeat. It is for trying out steps
        that end no episode, and this one is not changed."""
        twin, index = copy.copy(self), torch.as_tensor(rows, device=self._device)
        twin._num_rows, twin._hidden_state = len(rows), self._hidden_state[index]
        twin._recent = self._recent.branch(index)
        twin.history = self.history and self.history.branch(rows)
        twin.belief = self.belief and self.belief.branch(index)
        return twin

    def abandon_episodes(self) -> None:
        """Every row starts a new period, because its game could not be restored."""
        if self.history:
            self.history.at.episode[:] += 1
            self.history.at.tokens_seen[:] = 0
        self.start_periods(np.arange(self._num_rows))

    def state_dict(self) -> dict[str, Any]:
        history = self.history.state_dict() if self.history else {}
        belief = {"belief": self.belief.state_dict()} if self.belief else {}
        hidden_state = self._hidden_state.clone()
        return {"memory": hidden_state, "recent": self._recent.state_dict(), **history, **belief}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._hidden_state.copy_(state["memory"])
        self._recent.load_state_dict(state["recent"])
        if self.history:
            self.history.load_state_dict(state)
        if self.belief:
            self.belief.load_state_dict(state["belief"])

    def normalise(self, obs: Tensor) -> Tensor:
        moments = self.policy.obs_moments
        return moments(obs) if moments else obs

    @property
    def _remembers(self) -> bool:
        has_state = self.history or self.belief or self.policy.hidden_state_size
        return bool(has_state or self._recent.is_used)

    def _add_tokens(self, rows: Selection, parts: list[Tensor]) -> None:
        assert self.history
        if self._tokens.has_time_step:
            parts.append(rows.take(self._recent.episode_fraction()))
        if self._tokens.has_meta_time_step:
            parts.append(rows.take(self._recent.period_fraction()))
        if rows:
            self.history.add(rows, torch.cat(parts, 1))


class Actor(Protocol):
    def act(self, obs: Observation) -> Tensor:
        """[rows, action parts]."""

    def observe(self, step: Step) -> None:
        """Take in what the last action led to."""


def play(env: BatchedEnv, actor: Actor, obs: Observation | None = None) -> Iterator[Step]:
    """Steps without end, from `obs` or else from what the environment shows now."""
    obs = obs or env.observe()
    while True:
        step = env.step(actor.act(obs))
        actor.observe(step)
        yield step
        obs = step.next


class PolicyActor:
    """A player that samples its actions, or takes the most likely ones."""

    def __init__(self, player: Player, deterministic: bool = False) -> None:
        self.player, self._deterministic = player, deterministic

    def act(self, obs: Observation) -> Tensor:
        self.decision = self.player.decide(obs, noisy=not self._deterministic)
        distribution = self.decision.distribution
        self.action = distribution.mode() if self._deterministic else distribution.sample()
        return self.action

    def observe(self, step: Step) -> None:
        self.player.observe(self.decision, self.action, step)
