"""Hidden-utility self-play (arXiv 2302.01605)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array
from learning.algo.makers.base import Maker
from learning.algo.parts import Setup
from learning.storage.rollout import RolloutStorage


class HSP(Maker):
    """Each peer earns w · (the game's reward, its own events), with a w of its own. Its response,
    in the ego's seat, earns the game's reward. Any shaping stays for both."""

    name = "hsp"
    _saved = (*Maker._saved, "utilities")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        choices = [self.settings.game_reward_weights, *self.events.values()]
        self.utilities = draw_utilities(choices, self.size)
        """[members, 1 + events]: w."""

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        events = [rollout.signal(name, "--events") for name in self.events]
        weights = torch.from_numpy(self.utilities).to(reward)[rollout["policy_id"] % self.size]
        utility = (weights * torch.stack([rollout["reward"], *events], -1)).sum(-1)
        is_peer = torch.from_numpy(self.is_peer_seat).to(reward)
        return reward + (self.by_seat(utility - rollout["reward"]) * is_peer).flatten(1)


def draw_utilities(choices: Sequence[Sequence[float]], count: int) -> Array:
    """[count, len(choices)]: one of each list. No row repeats until all have been drawn."""
    options = [sorted(set(each)) for each in choices]
    combinations = math.prod(map(len, options))
    rows: list[list[float]] = []
    while len(rows) < count:
        row = [each[int(torch.randint(len(each), ()))] for each in options]
        if row not in rows[len(rows) // combinations * combinations :]:
            rows.append(row)
    return np.array(rows, np.float64)
