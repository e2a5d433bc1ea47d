"""A reward for standing at the game's key point."""

from typing import Literal

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Weight
from learning.algo.objective import OBJECTIVES, Objective
from learning.algo.objectives.bonus_watch import BonusWatch
from learning.algo.objectives.running_max import follow
from learning.algo.setup import Setup
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.storage.rollout import RolloutStorage


class VisitSettings(CheckedSettings):
    """Visit reward"""

    visit_reward_coef: Weight = 0.0
    """Paid in training for a visit to the game's key point."""
    visit_reward_type: Literal["step", "episode", "interaction"] = "step"
    """Pay at every step there, once an episode, or once a period."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if "key_point" not in spec.signals:
            self.needs("a game with a key point")
        config[ModeSettings].needs_reward(self)
        if not self.visit_reward_coef:
            self.needs("--visit-reward-coef")


@OBJECTIVES.register("visits")
class VisitReward(Objective):
    Settings = VisitSettings
    settings: VisitSettings
    has_visited: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("has_visited", torch.zeros(setup.num_rows, 1))
        self._watch = BonusWatch("--visit-reward-coef")

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        visits = ((rollout["signal/key_point"] > 0) & rollout["valid"]).float()
        if self.settings.visit_reward_type != "step":
            resets = rollout[
                "done" if self.settings.visit_reward_type == "episode" else "period_end"
            ]
            before, after = follow(
                visits[..., None], rollout["valid"], resets, self.has_visited, 0, keep_best=True
            )
            visits = (after - before)[..., 0]
        bonus = self.settings.visit_reward_coef * visits
        self.setup.tally.add("reward/visits", bonus.mean())
        self._watch.compare(bonus, reward)
        return reward + bonus
