"""A game of conventions, whose runs fail or wait when a test wants them to."""

import importlib
import os
import signal
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces

from environment import GAMES, Outcome, PeerSet, PeerSpec, Pools
from environment.common.arrays import child_seed
from tests.tiny_games import Keeper, TinyGame

WAITS, RAISES, DIES, EXITS, VANISHES = 2, 13, 14, 15, 16
"""Seeds. The first waits, half-way through its training, while the file $MEET_GATE exists."""
HALF_WAY = 42
RUN_SEEDS = {child_seed(child_seed(seed, 0), 0): seed for seed in range(20)}
"""By the seed of the game that a run starts to train in."""


@GAMES.register("Meet")
class Meet(TinyGame):
    """Both seats are paid if they choose the same of three places."""

    observation_space = spaces.Discrete(1)
    horizon = 1
    signals = ("success",)

    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        self.moves, self.run_seed = np.zeros(1, np.int64), RUN_SEEDS.get(seed)

    def reset(self, rows):
        pass

    def observe(self, rows, seat):
        return np.ones((len(rows), 1), np.float32)

    def step(self, rows, actions):
        self.moves += 1
        if self.moves == HALF_WAY:
            meet_fate(self.run_seed)
        met, over = actions[0] == actions[1], np.ones(len(rows), bool)
        return Outcome(np.stack([met, met], 1), over, ~over, {"success": met})

    def arrays(self):
        return {"moves": self.moves}


class Witness(Keeper):
    """Says in the run's log which pool it is of, whenever it moves."""

    def act(self, rows):
        print(f"a peer of the {self.variants[0]['pool']} pool moves")
        return super().act(rows)


@GAMES.register("Mislead")
class Mislead(Meet):
    """Evaluation peers go elsewhere than the others. So whatever learns wins with validation peers
    and loses with evaluation peers, and a choice shows which of them made it."""

    def pools(self):
        places = {"train": 0, "validation": 0, "eval": 1}
        peers = (PeerSpec(Witness, {"secret": n, "pool": pool}, pool) for pool, n in places.items())
        return Pools(*([PeerSet((peer,))] for peer in peers))


def meet_fate(seed):
    if seed == RAISES:
        raise ZeroDivisionError("<b>unlucky")
    if seed == DIES:
        os.kill(os.getpid(), signal.SIGKILL)
    if seed == EXITS:
        raise SystemExit(0)
    if seed == VANISHES:
        importlib.import_module(os.name)._exit(0)  # As compiled code would, past every guard.
    if seed == WAITS and "MEET_GATE" in os.environ:
        gate = Path(os.environ["MEET_GATE"])
        gate.with_name("waiting").touch()
        while gate.exists():
            time.sleep(0.05)
