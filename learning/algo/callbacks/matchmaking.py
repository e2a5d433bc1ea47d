"""Who meets whom in training: peers drawn by weight and priority, and periods with strangers."""

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec, GameSettings
from environment.common.arrays import Array, Rows
from environment.common.settings import Weight
from learning.algo.parts import (
    Callback,
    Part,
    Setup,
)
from learning.model.encoder.batched import reads_history
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutStorage

MEMORY = 0.9
"""The share of the evidence about a peer set that outlives an update."""


class MatchmakingSettings(CheckedSettings):
    """Matchmaking"""

    peer_priority: Weight = 0.0
    """β: a period's peers are drawn in proportion to their weight times (1 / rank)^β, where rank
    1 has the lowest return lately. At 0, and with equal weights, each keeps its environments."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[ModeSettings].individual or spec.pool_size == 1:
            self.needs("one policy for several peer sets")


class Matchmaking(Part, Callback):
    Settings = MatchmakingSettings
    settings: MatchmakingSettings
    evidence: Tensor
    """[2, peer sets]: fading sums of reward, and of episodes."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._weights = torch.tensor([peer_set.weight for peer_set in setup.pool]).double()
        self.register_buffer("evidence", torch.zeros(2, len(setup.pool), dtype=torch.float64))
        setup.matchmaker = self.match

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        listed = config[GameSettings].pool_file
        is_weighted = bool(listed and len(set(listed.weights)) > 1)
        can_draw = spec.pool_size > 1 and not config[ModeSettings].individual
        return can_draw and (is_weighted or config[MatchmakingSettings].peer_priority > 0)

    def probabilities(self) -> Tensor:
        reward, episodes = self.evidence.cpu()
        score = torch.where(episodes > 0, reward / episodes, -torch.inf)
        rank = 1 + torch.searchsorted(score.sort().values, score)
        probabilities = self._weights / rank**self.settings.peer_priority
        return probabilities / probabilities.sum()

    def match(self, rows: Rows, peer_id: Array, episode: Array) -> Array:
        drawn, starting = peer_id.copy(), np.flatnonzero(episode == 0)
        if len(starting):
            drawn[starting] = torch.multinomial(self.probabilities(), len(starting), True).numpy()
        return drawn

    def after_update(self, rollout: RolloutStorage) -> None:
        news = torch.stack([rollout["reward"].flatten(), rollout["done"].flatten()]).double()
        self.evidence.mul_(MEMORY).index_add_(1, rollout["peer_id"].flatten(), news)
        self.setup.logger.add("peers/highest_chance", float(self.probabilities().max()))


class StrangerSettings(CheckedSettings):
    """Strangers"""

    stranger_weight: Weight = 0.0
    """w: with K training peer sets, a share w / (K + w) of the periods has a new peer set drawn
    for every episode. So the narrower the pool, the less the agent relies on its history."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if spec.pool_size == 1 or spec.learning_seats:
            self.needs("several training peers")
        if not reads_history(config) or config[HistorySettings].history_size == 1:
            self.needs("an encoder that reads a history of several episodes")


class Strangers(Part):
    Settings = StrangerSettings
    settings: StrangerSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.meets_stranger = np.zeros(setup.num_rows, bool)
        self._weights = torch.tensor([peer_set.weight for peer_set in setup.pool]).double()
        self._usual_match, setup.matchmaker = setup.matchmaker, self.match

    def match(self, rows: Rows, peer_id: Array, episode: Array) -> Array:
        pool_size, weight = self.setup.spec.pool_size, self.settings.stranger_weight
        usual = self._usual_match(rows, peer_id, episode) if self._usual_match else rows % pool_size
        starting = rows[episode == 0]
        noise = torch.rand(len(starting)).numpy()
        self.meets_stranger[starting] = noise < weight / (pool_size + weight)
        drawn = torch.multinomial(self._weights, len(rows), replacement=True).numpy()
        return np.where(self.meets_stranger[rows], drawn, usual)

    def get_extra_state(self) -> Array:
        """Not a buffer, since the environment reads it on the host."""
        return self.meets_stranger.copy()

    def set_extra_state(self, state: Array) -> None:
        self.meets_stranger[:] = state
