"""Playing a rollout: the one collector that every algorithm uses."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import BatchedEnv, Observation, Step
from environment.common.arrays import Array
from environment.common.transfers import on_host
from environment.vector.pool_env import Watch
from learning.acting.player import Player, play
from learning.algo.base import Algorithm
from learning.algo.parts import RewardShaper, Setup, Steering
from learning.metrics import EpisodeScores
from learning.model.costs import CostSettings
from learning.model.inputs import InputSettings
from learning.model.policy import PolicyOutput
from learning.settings import ModeSettings
from learning.storage.batch import NEXT, Batch
from learning.storage.returns import discounted_so_far
from learning.storage.rollout import Recorder, RolloutSettings, RolloutStorage
from learning.storage.selection import Selection

_BULK_SAMPLES = 4096
_STEPS_BETWEEN_NORMALISER_UPDATES = 16


def fields_read(setup: Setup) -> set[str]:
    return {name for objective in setup.objectives.values() for name in objective.reads}


def needed_watch(setup: Setup) -> Watch:
    """What the environment must report of the peers, for the policy and the objectives."""
    reads, for_policy = fields_read(setup), Player.watch(setup.policy)
    if "peer_obs" in reads or for_policy == "all":
        return "all"
    return "actions" if reads & {"peer_action", "peer_acted"} else for_policy


class Collector:
    """The actor of training: it plays by the algorithm, and records each step."""

    def __init__(self, env: BatchedEnv, algorithm: Algorithm) -> None:
        self.env, self.algorithm, self.setup = env, algorithm, algorithm.setup
        self.policy, self.settings = algorithm.policy, algorithm.setup.config[RolloutSettings]
        self._has_critic = self.policy.outputs.critic
        self._meta_episodes = self.setup.config[ModeSettings].use_meta_episode
        self._normalises_final_obs = self.setup.config[InputSettings].normalize_final_obs
        self._reads = fields_read(self.setup)
        self.player = Player(
            self.policy, env.num_rows, seed=self.setup.seed, keeps_tokens=True, tracks_value=True
        )
        self._scores = EpisodeScores(env.num_rows, self.setup.config[CostSettings].costs)
        self._period = torch.zeros(env.num_rows, dtype=torch.long, device=self.policy.device)
        self._discounted_return = torch.zeros(env.num_rows, device=self.policy.device)
        self._unseen_by_normaliser: list[tuple[Observation, Array]] = []
        self._steering = self.setup.parts(Steering)
        self._recorder = Recorder(self.settings.num_steps)
        self._observation: Observation = env.observe()
        self.episodes: Array | None = None
        """The totals of the episodes that ended in the last rollout."""

    @torch.no_grad()
    def collect(self) -> RolloutStorage:
        """Play --num-steps in every row. The rollout has the training reward, log-probabilities
        and values, each [steps, rows], and lacks only the advantages."""
        with self.setup.generators:
            return self._collect()

    def _collect(self) -> RolloutStorage:
        if self.setup.env_levels is not None:
            self.env.set_env_levels(self.setup.env_levels)
        elif self.setup.level is not None:
            self.env.set_level(self.setup.level)
        if belief := self.player.belief:
            belief.follow_training(self.setup.step, self.setup.total_steps)
        self._recorder = Recorder(self.settings.num_steps)
        for step in islice(play(self.env, self, self._observation), self.settings.num_steps):
            self._observation = step.next
        tokens = self.player.history.storage if self.player.history else None
        rollout = RolloutStorage(
            self._recorder.fields, tokens and tokens.snapshot(), self.policy.pixels
        )
        for name in {"place", NEXT + "place"} & {*rollout.fields}:  # Acting keeps them on the host.
            rollout[name] = rollout[name].to(self.policy.device)
        self._update_normaliser()
        self._mark_endings(rollout)
        self.episodes = self._scores.count(rollout, self.setup.logger, self.setup.level)
        self._add_training_reward(rollout)
        if self._has_critic:
            self._add_estimates(rollout)
        return rollout

    @torch.no_grad()
    def refresh(self) -> None:
        """Bring the encoder's running state up to date with the weights."""
        if self.player.history:
            self.player.history.rebuild()

    def state_dict(self) -> dict[str, Any]:
        return {
            "env": self.env.state_dict(),
            "player": self.player.state_dict(),
            "scores": self._scores.state_dict(),
            "period": self._period,
            "discounted_return": self._discounted_return,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.player.load_state_dict(state["player"])
        self._period = state["period"].to(self.policy.device)
        if state["env"] is None:
            self.player.abandon_episodes()
            self._period += 1
        else:
            self.env.load_state_dict(state["env"])
            self._scores.load_state_dict(state["scores"])
            self._discounted_return = state["discounted_return"].to(self.policy.device)
        self._observation = self.env.observe()
        self.refresh()

    def act(self, obs: Observation) -> Tensor:
        """[rows, action parts]: the algorithm's choice, unless a `Steering` part takes over."""
        record = self.player.inputs(obs)
        decision = self.player.evaluate(record)
        action = self.algorithm.act(decision)
        for part in self._steering:
            part.look(obs)
            action = part.steer(decision, action, record)
        if "plain_obs" in self._reads:
            record["plain_obs"] = obs.obs
        self._pending = obs, decision, action, record
        return action

    def observe(self, step: Step) -> None:
        """Let the player remember the step, and record it with the inputs that chose its action."""
        player, (observation, decision, action, record) = self.player, self._pending
        record |= self._outcome(decision, action, step) | {"labels": observation.labels}

        player.observe_action(decision, action, step)
        if not self._meta_episodes:
            record |= self._look_ahead(step.final, step.truncated)
        player.observe_endings(step)
        if self._meta_episodes:
            record |= self._look_ahead(step.next, None)
        for part in self._steering:
            part.observe(step)
        if self.policy.obs_moments:
            self._unseen_by_normaliser.append((observation, on_host(step.valid)))
            if self._normalises_final_obs:
                done = on_host(step.terminated) | on_host(step.truncated)
                self._unseen_by_normaliser.append((step.final, done))
            if len(self._unseen_by_normaliser) >= _STEPS_BETWEEN_NORMALISER_UPDATES:
                self._update_normaliser()
        self._recorder.add(self.policy.pixels.pack_fields(record))

    def _outcome(self, decision: PolicyOutput, action: Tensor, step: Step) -> dict[str, Tensor]:
        record = {
            "action": action,
            "reward": step.reward,
            "terminated": step.terminated,
            "truncated": step.truncated,
            "period_end": step.period_end,
            "valid": step.valid,
            **{f"signal/{name}": values for name, values in step.signals.items()},
        }
        if self._has_critic:
            record["parameters"] = decision.distribution.parameters
            if self.policy.hidden_state_size or not self.policy.critic:
                record |= self._estimates(decision)
        if self.policy.latent and (self._has_critic or "latent" in self._reads):
            record["latent"] = decision.z
        if "final_obs" in self._reads:
            record["final_obs"] = self.player.normalise(step.final.obs)
        if step.peers:
            for name in ("obs", "action", "acted"):
                if f"peer_{name}" in self._reads:
                    record[f"peer_{name}"] = getattr(step.peers, name)
        return record

    def _look_ahead(self, arrival: Observation, truncated: Tensor | None) -> dict[str, Tensor]:
        """What is needed of the moment from which the step's return goes on."""
        if self.algorithm.looks_ahead:
            return {NEXT + name: field for name, field in self.player.inputs(arrival).items()}
        bootstraps = self._has_critic and self.settings.use_proper_time_limit
        if bootstraps and truncated is not None and self.player.select(truncated):
            estimates = self._estimates(self.player.decide(arrival))
            return {f"final_{name}": (each.t() * truncated).t() for name, each in estimates.items()}
        return {}

    def _estimates(self, out: PolicyOutput) -> dict[str, Tensor]:
        costs = {"cost_values": out.cost_values} if self.policy.cost_critics else {}
        return {"value": out.value} | costs

    def _update_normaliser(self) -> None:
        if self.policy.obs_moments and self._unseen_by_normaliser:
            observation, flags = zip(*self._unseen_by_normaliser, strict=True)
            counts = np.concatenate(flags)
            take = Selection(counts.nonzero()[0], len(counts), self.policy.device).take
            self.policy.obs_moments.update(take(torch.cat([each.obs for each in observation])))
            if moments := self.policy.state_moments:
                moments.update(take(torch.cat([each.state for each in observation])))
            self._unseen_by_normaliser.clear()

    def _mark_endings(self, rollout: RolloutStorage) -> None:
        period_end = rollout["period_end"]
        rollout["done"] = rollout["terminated"] | rollout["truncated"]
        rollout["ends"] = rollout["terminal"] = (
            period_end if self._meta_episodes else rollout["done"]
        )
        if self.settings.use_proper_time_limit and not self._meta_episodes:
            rollout["terminal"] = rollout["terminated"]
        finished = self._period + period_end.cumsum(0)
        rollout["period"], self._period = finished - period_end.long(), finished[-1].clone()

    def _add_training_reward(self, rollout: RolloutStorage) -> None:
        reward, moments = rollout["reward"], self.policy.return_moments
        if self.policy.reward_moments:
            self.policy.reward_moments.update(reward[rollout["valid"]][:, None])
        for name, field in rollout.fields.items():
            if name.startswith("signal/"):
                self.setup.logger.add(name, field.mean())
        for shaper in self.setup.parts(RewardShaper):
            reward = shaper.reward(rollout, reward)
        if moments:
            so_far, self._discounted_return = discounted_so_far(
                rollout, reward, self.settings.gamma, self._discounted_return
            )
            moments.update(so_far)
            reward = reward / moments.std.float()
        rollout["training_reward"] = reward * self.setup.config[InputSettings].reward_scale

    def _add_estimates(self, rollout: RolloutStorage) -> None:
        """Log-probabilities and values, in bulk where acting could leave them out."""
        fields, shape = rollout.flat(), rollout.shape
        distribution = self.policy.distribution(fields["parameters"])
        rollout["log_prob"] = distribution.log_prob(fields["action"]).view(shape)
        if "value" not in fields:
            values = []
            for start in range(0, len(fields["valid"]), _BULK_SAMPLES):
                part = {
                    name: field[start : start + _BULK_SAMPLES] for name, field in fields.items()
                }
                out = self.policy(
                    Batch(part, pixels=rollout.pixels), z=part.get("latent"), actor=False
                )
                values.append(self._estimates(out))
            for name in values[0]:
                rollout[name] = torch.cat([each[name] for each in values]).unflatten(0, shape)
        last = self._estimates(self.player.decide(self._observation))
        rollout.last_value, rollout.last_cost_values = last["value"], last.get("cost_values")
        self.setup.logger.add("value/mean", rollout["value"].mean() * self.policy.reward_unit)
