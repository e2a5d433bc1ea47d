"""The scores of the training episodes that end in a rollout."""

from typing import Any

import numpy as np
import torch

from learning.storage.rollout import RolloutStorage
from learning.tally import Tally


class EpisodeScores:
    """Totals for each episode, in the environment's own reward, carried across rollouts."""

    def __init__(self, num_rows: int) -> None:
        self._open = np.zeros((num_rows, 3))

    def count(self, rollout: RolloutStorage, tally: Tally) -> None:
        success = rollout.fields.get("signal/success")
        won = torch.zeros_like(rollout["reward"]) if success is None else success
        each = torch.stack([rollout["reward"], rollout["valid"], won], -1).cpu().double().numpy()
        totals = self._open + each.cumsum(0)
        rows, times = np.nonzero(rollout["done"].cpu().numpy().T)
        at_ends = totals[times, rows]
        follows_another = np.flatnonzero(rows[1:] == rows[:-1]) + 1
        episodes = at_ends.copy()
        episodes[follows_another] -= at_ends[follows_another - 1]
        self._open = totals[-1].copy()
        np.subtract.at(self._open, rows, episodes)
        if "steered" in rollout.fields:
            episodes = episodes[~rollout["steered"].cpu().numpy()[times, rows]]
        if len(episodes):
            tally.add("train/return", torch.from_numpy(episodes[:, 0]))
            tally.add("train/length", torch.from_numpy(episodes[:, 1]))
            if success is not None:
                tally.add("train/success", torch.from_numpy(episodes[:, 2] > 0.5))

    def state_dict(self) -> dict[str, Any]:
        return {"open": self._open}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._open = state["open"]
