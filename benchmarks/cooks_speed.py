"""Classic Overcooked's step rate on one core: `python -m benchmarks.cooks_speed`.

It counts joint steps of random actions for each CPU second, with resets and grid observations. The
game alone observes both seats. The other two are the learner's view, with peers in the second seat.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.measure import median_seconds, print_machine
from environment import Task
from environment.overcooked_ai import OvercookedAI
from environment.overcooked_ai.layout import CLASSIC
from learning import runtime

ENVIRONMENTS, STEPS, ROUNDS, GOAL = 256, 400, 5, 2e6
ACTIONS = np.random.default_rng(0).integers(6, size=(STEPS, 2, ENVIRONMENTS))


def alone(layout: str) -> Callable[[], None]:
    game = OvercookedAI(OvercookedAI.Settings.read({"layout": layout}), ENVIRONMENTS, 0)
    rows = np.arange(ENVIRONMENTS)

    def play() -> None:
        game.reset(rows)
        for actions in ACTIONS:
            game.step(rows, list(actions))
            for seat in range(2):
                game.observe(rows, seat)

    return play


def with_peers(layout: str, partners: str) -> Callable[[], None]:
    settings = OvercookedAI.Settings.read({"layout": layout, "partners": partners})
    task = Task("OvercookedAI", settings)
    env = task.make(task.pools.train, ENVIRONMENTS)

    def play() -> None:
        for action in torch.from_numpy(ACTIONS[:, 0, :, None]):
            env.step(action)

    return play


def rates(layout: str) -> dict[str, float]:
    works = {
        "alone": alone(layout),
        "with scripted cooks": with_peers(layout, "scripted"),
        "with the clone": with_peers(layout, "human"),
    }
    seconds = median_seconds(works, ROUNDS, time.process_time)
    return {name: STEPS * ENVIRONMENTS / took for name, took in seconds.items()}


if __name__ == "__main__":
    print_machine()
    runtime.prepare(1, cuda=False)
    measured = {layout: rates(layout) for layout in CLASSIC}
    for layout, each in measured.items():
        print(f"{layout}:", ", ".join(f"{rate / 1e6:.2f}M {name}" for name, rate in each.items()))
    sys.exit(measured["cramped_room"]["alone"] < GOAL)
