"""Deep Q-learning with double-Q targets."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from environment import EnvSpec, GameSettings, UserError
from environment.common.settings import Count, Repeats, Share, Whole
from learning.algo.base import ALGORITHMS, Algorithm
from learning.algo.optimiser import OptimiserSettings
from learning.algo.parts import Feature, Setup
from learning.algo.schedules import crossed, ramp
from learning.model.inputs import InputSettings
from learning.model.network import NetworkSettings
from learning.model.policy import Outputs, PolicyOutput
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.replay import Replay
from learning.storage.rollout import RolloutSettings, RolloutStorage

_REPLAYED = {"obs", "mask", "noise", "place", "peer_id", "policy_id"}
_REPLAYED |= {"action", "training_reward", "terminal"}


class DQNSettings(CheckedSettings):
    """DQN (--algo dqn)"""

    buffer_size: Count = 5_000
    """Steps of replay for each environment."""
    num_updates: Repeats = 32
    """Minibatches after each rollout."""
    mini_batch_size: Count = 256
    """Steps in a minibatch, shared evenly among opponents or rounded up to whole periods."""
    learning_starts: Whole = 0
    """Environment steps to collect before the first update."""
    target_update_period: Count = 10_000
    """Environment steps between refreshes of the target copy, which happen between rollouts."""
    dueling: bool = False
    """Q is a state's value plus each action's centred advantage."""
    expl_eps: Share = 1.0
    """The probability of a random legal action, at the start."""
    expl_eps_final: Share = 0.05
    """That probability, at the end of its decay."""
    expl_decay_steps: Count = 100_000
    """The steps that the decay takes."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        config[ModeSettings].needs("--algo ppo or vbpe", "recon_obj", "value_obj")
        config[OptimiserSettings].needs(
            "an algorithm with a critic", "critic_lr", "clip_each_network"
        )
        stale = "--algo ppo (what replay stores would go stale)"
        if config[NetworkSettings].recurrent_policy:
            raise UserError(f"--recurrent-policy needs {stale}.")
        config[InputSettings].needs(stale, "normalize_obs", "normalize_reward")
        if spec.waits:
            raise UserError("--algo dqn needs a learner that acts on every step: use --algo ppo.")
        if config[GameSettings].num_policies > 1:
            raise UserError("--num-policies needs --algo ppo: replay ties each row to one policy.")
        if self.buffer_size < config[RolloutSettings].num_steps:
            raise UserError("--buffer-size must be at least --num-steps.")


@ALGORITHMS.register("dqn")
class DQN(Algorithm):
    """L = ½ (Q(o, a) − r − γ Q_target(o', argmax Q(o', ·)))², on minibatches from a replay."""

    Settings = DQNSettings
    settings: DQNSettings
    supports = frozenset({Feature.REWARD})
    looks_ahead = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        names = _REPLAYED.union(*(objective.reads for objective in self.objectives))
        self.replay = Replay(
            self.settings.buffer_size, names, setup.new_history(), self.policy.pixels
        )

    @classmethod
    def outputs(cls, config: Config) -> Outputs:
        return Outputs(critic=False, greedy=True, dueling=config[DQNSettings].dueling)

    @classmethod
    def sample_counts(cls, config: Config, num_rows: int, rollout_size: int) -> tuple[int, int]:
        settings = config[DQNSettings]
        return settings.buffer_size * num_rows, settings.mini_batch_size

    @property
    def epsilon(self) -> float:
        """The present probability of a random action."""
        settings = self.settings
        return ramp(
            self.setup.step, settings.expl_decay_steps, settings.expl_eps, settings.expl_eps_final
        )

    def act(self, decision: PolicyOutput) -> Tensor:
        noise = torch.rand_like(decision.q)
        explores = torch.rand_like(noise[:, :1]) < self.epsilon
        scores = torch.where(explores, noise, decision.q)
        return self.policy.distribution(scores, decision.batch.get("mask")).mode()

    def update(self, rollout: RolloutStorage) -> None:
        settings, before = self.settings, self.setup.step
        after = before + self.setup.rollout_size
        self.replay.add(rollout)
        self.logger.add("policy/epsilon", self.epsilon)
        if crossed(before, after, settings.target_update_period):
            self.target.load_state_dict(self.policy.state_dict())
        for _ in range(settings.num_updates if after >= settings.learning_starts else 0):
            batch = self.replay.sample(settings.mini_batch_size, self.independent_policies)
            if len(batch):
                self.gradient_step(batch, self.loss)

    def loss(self, out: PolicyOutput) -> Tensor:
        """[groups]: half the mean squared error against the double-Q target."""
        batch = out.batch
        with torch.no_grad():
            following = batch.following()
            best = self.policy(following).distribution.mode()
            ahead = self.target(following).q.gather(1, best).squeeze(1)
            gamma = self.setup.config[RolloutSettings].gamma
            target = batch["training_reward"] + gamma * ahead.masked_fill(batch["terminal"], 0)
        q = out.q.gather(1, batch["action"]).squeeze(1)
        loss = 0.5 * batch.mean(functional.mse_loss(q, target, reduction="none"))
        self.logger.add("loss/q", loss)
        self.logger.add("value/mean", q.mean() * self.policy.reward_unit)
        return loss

    def state_dict(self) -> dict[str, Any]:
        own = {"target": self.target.state_dict(), "replay": self.replay.state_dict()}
        return super().state_dict() | own

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.target.load_state_dict(state["target"])
        self.replay.load_state_dict(state["replay"], self.policy.device)
