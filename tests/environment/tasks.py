"""Short ways to set up and play the games in tests."""

import numpy as np
import torch

import environment

GAME_NAMES = ["Overcooked", "KuhnPoker", "MPE", "Foraging"]
ROW = np.zeros(1, np.int64)


def task(name, **options):
    return environment.Task(name, environment.GAMES[name].Settings.read(options))


def parameters(pool):
    """For each peer set, the parameters of its first peer."""
    return [peer_set.peers[0].parameters for peer_set in pool]


def play_randomly(env, steps, seed=0):
    random = np.random.default_rng(seed)
    actions = random.integers(env.spec.action.choices[0], size=(steps, env.num_rows, 1))
    return [env.step(action) for action in torch.from_numpy(actions)]
