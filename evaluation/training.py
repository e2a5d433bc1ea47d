"""What training asks of evaluation: scores along the way, and a verdict at the end."""

from pathlib import Path

import numpy as np
import torch

from environment import Task
from learning.monitor.settings import MonitorSettings
from learning.player import Player
from learning.storage.context import HistorySettings
from learning.trained import Trained


@torch.no_grad()
def _play(trained: Trained, task: Task, pool: str, repeats: int) -> np.ndarray:
    config, policy = trained.config, trained.policy
    peers = getattr(task.pools, "train" if policy.knows_peer else pool)
    episodes = config[MonitorSettings].eval_episodes or config[HistorySettings].history_size
    rows = len(peers) * repeats
    torch.manual_seed(0)
    env = task.make(peers, rows, 0, period_episodes=episodes, watch=Player.watch(policy))
    player, seen = Player(policy, rows), env.observe()
    totals, episode = np.zeros((2, rows, episodes + 1)), np.zeros(rows, int)
    while episode.min() < episodes:
        decision = player.decide(seen)
        action = decision.distribution.sample()
        step = env.step(action)
        player.observe(decision, action, step)
        totals[0, np.arange(rows), episode] += step.reward.numpy()
        if "success" in step.signals:
            totals[1, np.arange(rows), episode] += step.signals["success"].numpy()
        episode, seen = np.minimum(episode + step.done.numpy(), episodes), step.next
    env.close()
    return totals[..., :-1].mean(1)


def validate(trained: Trained, task: Task) -> dict[str, float]:
    means = _play(trained, task, "validation", trained.config[MonitorSettings].validation_repeats)
    return {"return": float(means[0].mean()), "success": float(means[1].mean())}


def conclude(trained: Trained, task: Task, folder: Path) -> None:
    print(_play(trained, task, "eval", trained.config[MonitorSettings].eval_repeats))
