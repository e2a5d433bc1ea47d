"""The decide-step-observe loop, which training, evaluation and replays all run."""

from collections.abc import Iterator
from typing import Protocol

from torch import Tensor

from environment import BatchedEnv, Observation, Step
from learning.acting.player import Player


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
