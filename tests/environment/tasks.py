"""Short ways to set up and play the games in tests."""

import numpy as np
import torch

import environment

GAME_NAMES = ["Overcooked", "KuhnPoker", "MPE", "Foraging"]
CARD_GAMES = ["Hanabi", "LeducPoker"]
"""Those with masks, in which the ego may take either seat."""
ROW = np.zeros(1, np.int64)


def task(name, **options):
    return environment.Task(name, environment.GAMES[name].Settings.read(options))


def parameters(pool):
    """For each peer set, the parameters of its first peer."""
    return [peer_set.peers[0].parameters for peer_set in pool]


def play_randomly(env, steps, seed=0):
    random = np.random.default_rng(seed)
    if env.observe().mask is not None:
        masks = (env.observe().mask.numpy() for _ in range(steps))
        draws = ((mask * random.random(mask.shape)).argmax(1, keepdims=True) for mask in masks)
        return [env.step(torch.from_numpy(action)) for action in draws]
    actions = random.integers(env.spec.action.choices[0], size=(steps, env.num_rows, 1))
    return [env.step(action) for action in torch.from_numpy(actions)]
