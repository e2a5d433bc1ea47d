"""The arm tasks' scripted controllers: `python -m benchmarks.arm_controllers [--episodes 500]`.

Each environment plays one episode at level 1, with the actions' errors.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
import torch

from environment import GAMES
from environment.arm import ArmGame
from environment.common.arrays import Array

TASKS = ("Drawer", "CubeStack", "Pour")


class Episodes(NamedTuple):
    success: Array
    steps: Array
    peak_instability: Array


def play_controller(game: ArmGame) -> Episodes:
    """One episode in each of the game's rows."""
    rows, game.unread_signals = np.arange(game.num_envs), frozenset({"advice"})
    success, peak = np.zeros(len(rows), bool), np.zeros(len(rows))
    game.reset(rows)
    while len(rows):
        outcome = game.step(rows, [game.advise(rows)])
        success[rows] = outcome.signals["success"]
        peak[rows] = np.maximum(peak[rows], outcome.signals["instability"])
        rows = rows[~(outcome.terminated | outcome.truncated)]
    return Episodes(success, game.state.time.copy(), peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(1)
    print("| Task | Success | Mean episode | Mean peak I | Steps a CPU second |")
    print("|---|---|---|---|---|")
    for name in args.tasks:
        game = GAMES[name](GAMES[name].Settings.read({}), args.episodes, args.seed)
        assert isinstance(game, ArmGame)
        began = time.process_time()
        success, steps, peak = play_controller(game)
        speed = steps.sum() / (time.process_time() - began)
        print(
            f"| `{name}` | {success.mean():.1%} | {steps.mean() * game.step_seconds:.1f} s "
            f"| {peak.mean():.2f} m/s | {speed:,.0f} |"
        )


if __name__ == "__main__":
    main()
