"""P3O."""

import math

import pytest
import torch

from environment import UserError
from learning.storage.batch import Batch
from learning.storage.rollout import RolloutStorage
from tests.control_envs import control_name
from tests.tiny_games import trained_for, trainer_for

SHORTCUT, TOLL = control_name("Shortcut"), control_name("Toll")
FAST = {"lr": 0.03, "num_processes": 32, "num_steps": 4, "num_mini_batch": 1, "entropy_coef": 0}


def chances(trainer):
    fields = {"obs": torch.ones(1, 1), "policy_id": torch.zeros(1, dtype=torch.long)}
    return trainer.policy(Batch(fields)).distribution.log_probs.exp()[0].tolist()


def test_the_loss_by_hand():
    flags = {"costs": ["cost/0", "cost/1"], "cost_gammas": [0.5], "cost_penalties": [2, 3]}
    trainer = trainer_for(SHORTCUT, **flags, cost_limits=[0, 100])
    with torch.no_grad():
        for parameter in trainer.policy.parameters():
            parameter.zero_()
    # Two episodes of one step. Each action has probability 1/3 now, and had 2/9 and 2/3.
    rollout = RolloutStorage(
        {
            "obs": torch.ones(1, 2, 1),
            "policy_id": torch.zeros(1, 2, dtype=torch.long),
            "action": torch.zeros(1, 2, 1, dtype=torch.long),
            "log_prob": torch.tensor([[2 / 9, 2 / 3]]).log(),
            "valid": torch.ones(1, 2, dtype=torch.bool),
            "ends": torch.ones(1, 2, dtype=torch.bool),
            "signal/cost/0": torch.tensor([[5.0, 1.0]]),
            "signal/cost/1": torch.tensor([[0.0, 2.0]]),
            "cost_values": torch.ones(1, 2, 2),
        }
    )
    rollout.last_cost_values = torch.full((2, 2), 99.0)
    objective = trainer.setup.objectives["constraints"]
    objective.prepare(rollout)
    loss = objective.loss(trainer.policy(rollout.whole()))

    # Cost a: advantages 4 and 0, so μ = 2, σ = 2 and Âc = ±1. Its mean return is 3.
    surrogate = (max(1.5, 1.2) + max(-0.5, -0.8)) / 2
    violation = surrogate + (0.5 * 3 + 2) / 2
    # Cost b is far below its limit. Both critics now give softplus(0).
    squared = sum((math.log(2) - total) ** 2 for total in (5, 1, 0, 2)) / 2
    assert loss.item() == pytest.approx(2 * violation + 0.5 * 0.5 * squared, rel=1e-5)


@pytest.mark.parametrize(
    ("flags", "action"),
    [
        ({}, 0),
        ({"costs": ["cost/0"], "cost_penalties": [5]}, 1),
        ({"costs": ["cost/0", "cost/1"], "cost_penalties": [5], "normalize_costs": True}, 2),
        ({"costs": ["cost/0", "cost/1"], "cost_penalties": [5, 0]}, 1),
        ({"costs": ["cost/0"], "cost_penalties": [5], "cost_limits": [5], "cost_gammas": [0]}, 0),
    ],
    ids=str,
)
def test_p3o_keeps_the_constraints_that_plain_ppo_breaks(flags, action):
    assert chances(trained_for(25, SHORTCUT, **FAST, **flags))[action] > 0.8


@pytest.mark.parametrize("network", [{}, {"recurrent_policy": True, "rnn_type": "lstm"}], ids=str)
def test_a_cost_critic_bootstraps_a_truncated_episode_by_its_own_discount(network):
    network = network and network | {"rnn_hidden_dim": 8}
    flags = FAST | network | {"num_processes": 2, "num_steps": 9, "num_epochs": 8}
    trainer = trained_for(15, TOLL, **flags, costs=["cost"], cost_gammas=[0.5])
    rollout = trainer.collector.collect()
    assert rollout["cost_values"].mean().item() == pytest.approx(4, abs=0.2)
    assert trainer.setup.logger.take()["train/cost"] == 6


def test_costs_are_divided_by_the_deviation_of_their_discounted_sum():
    trainer = trained_for(1, TOLL, costs=["cost"], cost_gammas=[0.5], normalize_costs=True)
    deviation = trainer.setup.objectives["constraints"].moments[0].std.item()
    assert deviation == pytest.approx(torch.tensor([2, 3, 3.5]).std(correction=0).item(), rel=0.01)


def test_mistakes_are_named():
    with pytest.raises(UserError, match="no 'cots'.*Did you mean cost"):
        trained_for(1, TOLL, costs=["cots"])
    with pytest.raises(UserError, match="--cost-gammas takes one value"):
        trainer_for(TOLL, costs=["cost"], cost_gammas=[1, 1])
    with pytest.raises(UserError, match="--cost-penalties has no effect without --costs"):
        trainer_for(TOLL, cost_penalties=[2])
    with pytest.raises(UserError, match="--algo ppo"):
        trainer_for(TOLL, costs=["cost"], algo="dqn")
