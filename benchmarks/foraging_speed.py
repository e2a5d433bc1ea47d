"""Foraging's step rate beside lbforaging's, on one core: `python -m benchmarks.foraging_speed`.

All play the default game with random actions, and count joint steps, with resets and observations.
The game alone observes both seats, as lbforaging does. With peers it is the learner's view, in
which the scripted foragers of the training pool play the second seat. It needs the `test` extra.
"""

import sys
from collections.abc import Callable

import numpy as np
import torch
from lbforaging.foraging import ForagingEnv

from benchmarks.measure import median_seconds, print_machine
from environment import Task
from learning import runtime

ENVIRONMENTS, STEPS, ORACLE_STEPS, ROUNDS, GOAL = 1024, 500, 2000, 7, 1e6
ACTIONS = np.random.default_rng(0).integers(6, size=(STEPS, 2, ENVIRONMENTS))


def alone(task: Task) -> Callable[[], None]:
    game, rows = task.game_class(task.settings, ENVIRONMENTS, 0), np.arange(ENVIRONMENTS)
    game.reset(rows)

    def play() -> None:
        for actions in ACTIONS:
            outcome = game.step(rows, list(actions))
            game.reset(rows[outcome.terminated | outcome.truncated])
            for seat in range(2):
                game.observe(rows, seat)

    return play


def with_peers(task: Task) -> Callable[[], None]:
    env = task.make(task.pools.train, ENVIRONMENTS)

    def play() -> None:
        for action in torch.from_numpy(ACTIONS[:, 0, :, None]):
            env.step(action)

    return play


def oracle() -> Callable[[], None]:
    env = ForagingEnv(
        players=2,
        min_player_level=1,
        max_player_level=2,
        min_food_level=1,
        max_food_level=None,
        field_size=(7, 7),
        max_num_food=3,
        sight=7,
        max_episode_steps=50,
        force_coop=True,
    )
    env.reset(seed=0)
    joint_actions = ACTIONS.reshape(-1, 2)[:ORACLE_STEPS].tolist()

    def play() -> None:
        for actions in joint_actions:
            if env.step(actions)[2]:
                env.reset()

    return play


if __name__ == "__main__":
    print_machine()
    runtime.prepare(1, cuda=False)
    task = Task("Foraging")
    works = {"the game alone": alone(task), "with peers": with_peers(task), "lbforaging": oracle()}
    steps = dict.fromkeys(works, STEPS * ENVIRONMENTS) | {"lbforaging": ORACLE_STEPS}
    rates = {name: steps[name] / took for name, took in median_seconds(works, ROUNDS).items()}
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} steps a second, {rate / rates['lbforaging']:,.0f}× lbforaging")
    sys.exit(rates["with peers"] < GOAL)
