"""The card games' step rates on one core: `python -m benchmarks.cards_speed`.

A step is one random legal move, with its mask, its observation and the resets. With peers it is one
of the ego's, and includes the scripted replies. Hanabi is timed with and without its advice, which
training computes only if it is read. OpenSpiel is stepped from Python, and needs the `test` extra.
The rates are steps in a CPU second.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyspiel
import torch

from benchmarks.measure import print_machine
from environment import GAMES, Task
from environment.common.arrays import Array
from learning import runtime

ENVIRONMENTS, STEPS, ORACLE_STEPS, ROUNDS, GOAL = 1024, 200, 5000, 7, 1e6
SMALL = "hanabi(colors=2,hand_size=2,max_information_tokens=3,max_life_tokens=1)"
CASES = {
    "Leduc poker": ("LeducPoker", {}, "leduc_poker"),
    "Hanabi, small": ("Hanabi", {"variant": "small"}, SMALL),
    "Hanabi, full": ("Hanabi", {"variant": "full"}, "hanabi"),
}
RANDOM = np.random.default_rng(0)


class Stopwatch:
    """CPU seconds since it was made, less those spent on choosing actions."""

    def __init__(self) -> None:
        self._start = time.process_time()

    def choose(self, mask: Array) -> Array:
        before = time.process_time()
        actions: Array = (mask * RANDOM.random(mask.shape)).argmax(1)
        self._start += time.process_time() - before
        return actions

    def rate(self, steps: int) -> float:
        return steps / (time.process_time() - self._start)


def alone(task: Task) -> float:
    game, rows = task.game_class(task.settings, ENVIRONMENTS, 0), np.arange(ENVIRONMENTS)
    game.reset(rows)
    watch = Stopwatch()
    for _ in range(STEPS):
        to_move, actions = game.to_move(rows), np.empty_like(rows)
        assert to_move is not None
        for seat in range(2):
            movers = np.flatnonzero(to_move[:, seat])
            game.observe(movers, seat)
            actions[movers] = watch.choose(np.asarray(game.action_mask(movers, seat)))
        game.reset(rows[game.step(rows, [actions, actions]).terminated])
    return watch.rate(STEPS * ENVIRONMENTS)


def with_peers(task: Task, advised: bool) -> float:
    env = task.make(task.pools.train, ENVIRONMENTS)
    env.skip_signals(() if advised else task.spec.advice_signals)
    seen, watch = env.observe(), Stopwatch()
    for _ in range(STEPS):
        seen = env.step(torch.from_numpy(watch.choose(np.asarray(seen.mask))[:, None])).next
    return watch.rate(STEPS * ENVIRONMENTS)


def oracle(name: str) -> float:
    game = pyspiel.load_game(name)
    state, watch = game.new_initial_state(), Stopwatch()
    for _ in range(ORACLE_STEPS):
        state = game.new_initial_state() if state.is_terminal() else state
        while state.is_chance_node():
            state.apply_action(random.choice(state.legal_actions()))
        state.observation_tensor()
        state.apply_action(random.choice(state.legal_actions()))
    return watch.rate(ORACLE_STEPS)


if __name__ == "__main__":
    print_machine()
    runtime.prepare(1, cuda=False)
    slowest = float("inf")
    for title, (name, options, oracle_name) in CASES.items():
        task = Task(name, GAMES[name].Settings.read(options))
        works: dict[str, Callable[[], float]] = {
            "alone": partial(alone, task),
            "with peers": partial(with_peers, task, False),
            "OpenSpiel": partial(oracle, oracle_name),
        }
        if task.spec.advice_signals:
            works["with peers and advice"] = partial(with_peers, task, True)
        rounds = [[work() for work in works.values()] for _ in range(1 + ROUNDS)]
        rates = dict(zip(works, map(statistics.median, zip(*rounds[1:], strict=True)), strict=True))
        print(f"{title}: " + ", ".join(f"{rate:,.0f} {how}" for how, rate in rates.items()))
        slowest = min(slowest, rates["alone"])
    sys.exit(slowest < GOAL)
