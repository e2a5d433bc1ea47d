"""Drawing each period's peers by their weights, and by how badly the agent does with them."""

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec, GameSettings
from environment.common.arrays import Array, Rows
from environment.common.settings import Weight
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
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


@OBJECTIVES.register("matchmaking")
class Matchmaking(Objective):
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

    def chances(self) -> Tensor:
        reward, episodes = self.evidence.cpu()
        score = torch.where(episodes > 0, reward / episodes, -torch.inf)
        rank = 1 + torch.searchsorted(score.sort().values, score)
        chances = self._weights / rank**self.settings.peer_priority
        return chances / chances.sum()

    def match(self, rows: Rows, peer_id: Array, episode: Array) -> Array:
        drawn, starting = peer_id.copy(), np.flatnonzero(episode == 0)
        if len(starting):
            drawn[starting] = torch.multinomial(self.chances(), len(starting), True).numpy()
        return drawn

    def after_update(self, rollout: RolloutStorage) -> None:
        news = torch.stack([rollout["reward"].flatten(), rollout["done"].flatten()]).double()
        self.evidence.mul_(MEMORY).index_add_(1, rollout["peer_id"].flatten(), news)
        self.setup.tally.add("peers/highest_chance", float(self.chances().max()))
