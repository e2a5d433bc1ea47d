"""A run's random numbers are its own."""

import random

import numpy as np
import pytest
import torch

from tests.outside_envs import zoo_name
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


def reseed():
    random.seed(0), np.random.seed(0), torch.manual_seed(0)


def loads_a_model(turn):
    turn.period["draw"] = sum(draws())
    reseed()
    return turn.action_space.sample()


def test_a_peer_that_reseeds_changes_neither_the_learners_draws_nor_its_own_next_ones():
    def play(peer, seed=1):
        pool = {"train": [peer], "eval": [peer]}
        env = trainer_for(zoo_name("Leaving"), pool_file=pool, seed=seed, joint_training=True)
        actions = env.collector.collect()["action"]
        return actions, env.collector.env._seating._occupants[0].peer

    reseeding = {"scripted": f"{__name__}:loads_a_model"}
    (first, peer), (second, other) = play(reseeding), play(reseeding, seed=2)
    assert torch.equal(first, play("random")[0]) and (first == second).float().mean() < 0.7
    assert peer._turns[0].period["draw"] != other._turns[0].period["draw"]


@pytest.mark.parametrize("method", ["__init__", "reset", "step"])
@pytest.mark.parametrize("flags", [{}, {"multi_agent": 2, "joint_training": True}])
def test_a_game_that_reseeds_changes_nothing_for_the_learner(method, flags, monkeypatch):
    expected, plain = weights(trained_for(2, "Guess", **flags)), getattr(Guess, method)
    monkeypatch.setattr(Guess, method, lambda *given: (reseed(), plain(*given))[1])
    assert torch.equal(weights(trained_for(2, "Guess", **flags)), expected)
