"""A policy at play in many rows at once, with all that it remembers."""

import copy
import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import Observation, Step
from environment.common.arrays import Rows
from environment.vector.pool_env import Watch
from learning.acting.recent import RecentPast
from learning.model.distributions import encode_action
from learning.model.encoder.batched import HistoryEncoder
from learning.model.encoder.incremental import RunningHistory
from learning.model.inputs import InputSettings, TokenSettings, is_privileged
from learning.model.policy import LatentPolicy, PolicyOutput
from learning.settings import ModeSettings
from learning.storage.batch import Batch
from learning.storage.context import ContextRule, HistorySettings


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
        self._all = np.arange(num_rows)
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
            "memory": self._hidden_state if policy.hidden_state_size else None,
        }
        if policy.latent and noisy:
            fields["noise"] = policy.latent.draw_noise(len(self._all), observation.obs.device)
        if self.history and self.history.storage:
            fields["place"] = torch.as_tensor(
                self.history.table.T.copy(), device=observation.obs.device
            )
        return {name: field for name, field in fields.items() if field is not None}

    def evaluate(self, inputs: dict[str, Tensor]) -> PolicyOutput:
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
        policy = self.policy
        if policy.hidden_state_size:
            hidden_state = decision.next_hidden_state(self._tracks_value)
            self._hidden_state = torch.where(step.valid[:, None], hidden_state, self._hidden_state)
        if self._recent.is_used:
            self._recent.observe_action(action, step)
        if self.history:
            obs, peers = decision.batch["obs"][:, : policy.spec.obs_size], step.peers
            parts = [
                peers.obs if peers and not self._tokens.self_obs_mode else obs,
                peers.action
                if peers and not self._tokens.self_action_mode
                else encode_action(action, policy.spec.action),
            ]
            if self._tokens.has_rew_done:
                reward, moments = step.reward[:, None], policy.reward_moments
                parts += [moments(reward) if moments else reward, step.done[:, None]]
            valid = _rows(step.valid)
            self._add_tokens(valid, [_select(part, valid) for part in parts])

    def observe_endings(self, step: Step) -> None:
        """Close the episodes and periods that the step ended."""
        if not (self.history or self._recent.is_used or self.policy.hidden_state_size):
            return
        ended = _rows(step.done)
        if not len(ended):
            return
        final_obs = self.normalise(_select(step.final.obs, ended))
        if self.history:
            obs = final_obs
            if step.peers and not self._tokens.self_obs_mode:
                obs = _select(step.peers.final_obs, ended)
            blank = self._tokens.size(self.policy.spec) - obs.shape[1]
            rest = obs.new_zeros(len(obs), blank - self._tokens.has_meta_time_step)
            if self._tokens.has_rew_done:
                rest[:, -1] = 1
            self._add_tokens(ended, [obs, rest])
            self.history.end_episodes(ended)
        self._recent.end_episodes(ended, final_obs, keep_action=self._meta_episodes)
        if self.policy.hidden_state_size and not self._meta_episodes:
            self._clear_hidden_state(ended)
        if len(period_ended := _rows(step.period_end)):
            self.start_periods(period_ended, clear=not self._history_settings.pop_oldest_episode)

    def start_periods(self, rows: Rows, clear: bool = True) -> None:
        self._recent.clear(rows)
        if self.policy.hidden_state_size:
            self._clear_hidden_state(rows)
        if self.history and clear:
            self.history.forget(rows)

    def branch(self) -> "Player":
        """A copy in which to try out steps that end no episode. This one is not changed."""
        twin = copy.copy(self)
        twin._recent = copy.deepcopy(self._recent)
        twin.history = self.history and self.history.branch()
        return twin

    def abandon_episodes(self) -> None:
        """Every row starts a new period, because its game could not be restored."""
        if self.history:
            self.history.at.episode[:] += 1
            self.history.at.tokens_seen[:] = 0
        self.start_periods(self._all)

    def state_dict(self) -> dict[str, Any]:
        history = self.history.state_dict() if self.history else {}
        return {"memory": self._hidden_state, "recent": self._recent.state_dict(), **history}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._hidden_state = state["memory"].to(self._hidden_state.device)
        self._recent.load_state_dict(state["recent"])
        if self.history:
            self.history.load_state_dict(state)

    def _add_tokens(self, rows: Rows, parts: list[Tensor]) -> None:
        assert self.history
        if self._tokens.has_meta_time_step:
            parts.append(_select(self._recent.period_fraction(), rows))
        if len(rows):
            self.history.add(rows, torch.cat(parts, 1))

    def _clear_hidden_state(self, rows: Rows) -> None:
        index = torch.as_tensor(rows, device=self._hidden_state.device)
        self._hidden_state = self._hidden_state.index_fill(0, index, 0.0)

    def normalise(self, obs: Tensor) -> Tensor:
        moments = self.policy.obs_moments
        return moments(obs) if moments else obs


def _rows(flags: Tensor) -> Rows:
    return flags.cpu().numpy().nonzero()[0]


def _select(values: Tensor, rows: Rows) -> Tensor:
    if len(rows) == values.shape[0]:
        return values
    return values.index_select(0, torch.as_tensor(rows, device=values.device))
