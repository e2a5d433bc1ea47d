"""Letting new critics catch up before the policy moves."""

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Whole
from learning.algo.parts import (
    Callback,
    Feature,
    Part,
    Setup,
)
from learning.model.network import NetworkSettings
from learning.settings import CheckedSettings, Config
from learning.storage.rollout import RolloutStorage


class CriticWarmupSettings(CheckedSettings):
    """Critic warm-up"""

    critic_warmup_updates: Whole = 0
    """In this many first updates, only the critics learn."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[NetworkSettings].share_actor_critic:
            self.needs("a critic of its own (--no-share-actor-critic)")


class CriticWarmup(Part, Callback):
    Settings = CriticWarmupSettings
    settings: CriticWarmupSettings
    requires = Feature.TRUST_REGION
    updates: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("updates", torch.tensor(0))
        self._held: list[Tensor] = []

    def before_update(self, rollout: RolloutStorage) -> None:
        if self.updates >= self.settings.critic_warmup_updates:
            return
        policy = self.setup.policy
        learning = {id(p) for critic in policy.critics for p in critic.parameters()}
        self._held += [p for p in policy.parameters() if p.requires_grad and id(p) not in learning]
        for parameter in self._held:
            parameter.requires_grad_(False)

    def after_update(self, rollout: RolloutStorage) -> None:
        self.updates += 1
        while self._held:
            self._held.pop().requires_grad_(True)
