"""A run's random numbers are its own."""

import random

import numpy as np
import pytest
import torch

from tests.tiny_games import LATENT, Guess, trained_for, trainer_for, weights


def draws():
    return random.random(), np.random.rand(), torch.rand(()).item()


@pytest.fixture
def noisy_rewards(monkeypatch):
    step = Guess.step

    def noisy(game, rows, actions):
        outcome = step(game, rows, actions)
        outcome.reward = outcome.reward + sum(draws())
        return outcome

    monkeypatch.setattr(Guess, "step", noisy)


def test_trainers_that_take_turns_end_as_they_do_alone(noisy_rewards):
    alone = [weights(trained_for(2, "Guess", **LATENT, seed=seed)) for seed in (1, 2)]
    together = [trainer_for("Guess", **LATENT, seed=seed) for seed in (1, 2)]
    for trainer in together * 2:
        trainer.update()
        draws()
    assert all(map(torch.equal, alone, map(weights, together)))


def test_training_leaves_the_callers_generators_alone(noisy_rewards):
    seen = []
    for updates in (None, 1):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        if updates:
            trained_for(updates, "Guess")
        seen.append(draws())
    assert seen[0] == seen[1]
