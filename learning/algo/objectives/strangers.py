"""Periods in which no training peer explains the history, so that the agent learns to doubt it."""

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.arrays import Array, Rows
from environment.common.settings import Weight
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.model.encoders import reads_history
from learning.storage.context import HistorySettings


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


@OBJECTIVES.register("strangers")
class Strangers(Objective):
    Settings = StrangerSettings
    settings: StrangerSettings
    meets_stranger: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("meets_stranger", torch.zeros(setup.num_rows, dtype=torch.bool))
        self._weights = torch.tensor([peer_set.weight for peer_set in setup.pool]).double()
        self._usual_match, setup.matchmaker = setup.matchmaker, self.match

    def match(self, rows: Rows, peer_id: Array, episode: Array) -> Array:
        pool_size, weight = self.setup.spec.pool_size, self.settings.stranger_weight
        usual = self._usual_match(rows, peer_id, episode) if self._usual_match else rows % pool_size
        starting = rows[episode == 0]
        luck = torch.rand(len(starting), device=self.meets_stranger.device)
        self.meets_stranger[starting] = luck < weight / (pool_size + weight)
        drawn = torch.multinomial(self._weights, len(rows), replacement=True).numpy()
        return np.where(self.meets_stranger[rows].cpu().numpy(), drawn, usual)
