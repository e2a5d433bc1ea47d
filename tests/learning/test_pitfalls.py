"""Faults that other libraries have had, on the paths of PPO_ and DQN."""

import numpy as np
import pytest
import torch

from environment import UserError
from learning import Agent
from learning.config.configuration import restore_config
from learning.trainer import Trainer
from tests.outside_envs import gym_name, zoo_name
from tests.tiny_games import LATENT, mean_reward, skip_steps, trained_for, trainer_for, weights

DQN = {"algo": "dqn", "num_updates": 8, "mini_batch_size": 32, "target_update_period": 1}
DQN |= {"expl_decay_steps": 500}
BOTH = pytest.mark.parametrize("algo", [{}, DQN], ids=["ppo", "dqn"])
IN_PROCESS = {"use_dummy_vec_env": True}


def outside(name, updates=0, env_kwargs=None, **flags):
    flags = IN_PROCESS | {"lr": 0.02, "env_kwargs": env_kwargs or {}} | flags
    return trained_for(updates, name if ":" in name else gym_name(name), **flags)


@pytest.mark.parametrize(
    "flags",
    [
        {"disable_clipped_value_loss": True},
        {"reward_scale": 0.1, "use_gae": True},
        {"normalize_reward": True, "normalize_obs": True},
        DQN,
    ],
    ids=str,
)
def test_a_truncated_episode_bootstraps(flags):
    decay = {"use_linear_lr_decay": True, "num_env_steps": 90 * 54, "lr": 0.05}
    trainer = outside("Constant", 90, gamma=0.9, **decay | flags)
    assert Agent(trainer.trained()).value(np.zeros(1)) == pytest.approx(10, abs=0.5)


@BOTH
@pytest.mark.parametrize(
    "flags", [{"use_proper_time_limit": False}, {"env_kwargs": {"ending": "terminated"}}], ids=str
)
def test_an_end_that_is_final_does_not(algo, flags):
    assert (
        1.5 < Agent(outside("Constant", 30, gamma=0.9, **algo, **flags).trained()).value([0]) < 4.5
    )


def test_bootstrap_replay_and_history_see_the_final_observation():
    trainer = outside("FinalObs")
    rollout = trainer.collector.collect()
    assert rollout["obs"][:, 0, 0].tolist() == [0, 1, 2, 3, 4, 0, 1, 2, 3]
    value_of_99 = Agent(trainer.trained()).value([99])
    assert rollout["final_value"][:, 0].tolist() == pytest.approx([0] * 4 + [value_of_99] + [0] * 4)

    batch = outside("FinalObs", 3, **DQN, buffer_size=11).algorithm.replay.sample(500)
    moves = set(zip(batch["obs"][:, 0].tolist(), batch.following()["obs"][:, 0].tolist()))
    assert moves == {(0, 1), (1, 2), (2, 3), (3, 4), (4, 99)}

    rollout = outside("FinalObs", **LATENT, history_size=2).collector.collect()
    tokens, _ = rollout.history.episodes(np.array([0, 0]), np.array([0, 1]))
    assert tokens[:, 0].tolist() == [0, 1, 2, 3, 4, 99, 0, 1, 2, 3]
    assert tokens[:, 1:].sum(1).tolist() == [1] * 5 + [0] + [1] * 4


def test_a_meta_episode_runs_through_episode_ends_and_stops_at_the_periods():
    flags = {"history_size": 2, "use_meta_episode": True, "gamma": 0.5, "num_steps": 5}
    trainer = outside("Constant", env_kwargs={"length": 2}, **flags)
    rollout = trainer.collector.collect()
    trainer.algorithm.estimate_advantages(rollout)
    assert rollout["return"][:4, 0].tolist() == [1.875, 1.75, 1.5, 1]


@pytest.mark.parametrize(
    "flags", [{}, {"minibatch_advantage_norm": True}, {"recurrent_policy": True}]
)
def test_a_minibatch_of_one_gives_no_nan(flags):
    trainer = outside(
        "Cue", 1, num_processes=1, num_steps=65, num_epochs=1, num_mini_batch=64, **flags
    )
    assert weights(trainer).isfinite().all()
    assert np.isfinite(list(trainer.setup.logger.take().values())).all()


@pytest.mark.parametrize(
    ("observation", "action", "flags"),
    [
        ("discrete", "discrete", DQN),
        ("tuple", "multi_discrete", {}),
        ("dict", "multi_binary", {}),
        ("image", "discrete", {"hidden_channels": [2], "strides": [2], "lr": 0.005}),
        ("discrete", "discrete", {"tabular_actor": True, "lr": 0.1}),
        ("box", "box", {}),
        ("box", "box", {"action_dist": "state_gaussian"}),
        ("box", "box", {"action_dist": "beta"}),
    ],
    ids=str,
)
def test_every_kind_of_space_trains_and_only_legal_actions_are_sent(observation, action, flags):
    options = {"observation": observation, "action": action}
    trainer = outside("Cue", 20, options, gamma=0, num_steps=20, **flags)
    assert mean_reward(trainer, steps=5, rows=8) > 0.95
    assert np.isfinite(list(trainer.setup.logger.take().values())).all()


@BOTH
def test_a_masked_action_is_never_sent(algo):
    trainer = outside("Masked", 3, **algo)
    assert 0 < mean_reward(trainer, steps=20, rows=8) < 1
    assert weights(trainer).isfinite().all() and weights(trainer).abs().max() < 100


@BOTH
@pytest.mark.parametrize(("leaver", "length"), [(0, 2), (1, 4)])
def test_an_agent_that_leaves_gives_no_samples(algo, leaver, length):
    scores = outside(zoo_name("Leaving"), 2, {"leaver": leaver}, **algo).setup.logger.take()
    assert (scores["train/length"], scores["train/return"]) == (length, length)


@BOTH
def test_nan_from_the_environment_stops_training_with_its_place(algo):
    with pytest.raises(UserError, match=r"Environment 0 returned nan in its reward"):
        outside("NotFinite", 6, {"field": "reward"}, **algo)


def test_invalid_steps_reach_neither_normaliser_nor_replay():
    trainer = trainer_for("Ragged", joint_training=True, normalize_obs=True, normalize_reward=True)
    skip_steps(trainer.collector.env)
    valid = trainer.collector.collect()["valid"].sum().item()
    counts = trainer.policy.obs_moments.count, trainer.policy.return_moments.count
    assert valid < 54 and [round(count.item()) for count in counts] == [valid, valid]

    trainer = trainer_for("Ragged", **DQN)
    skip_steps(trainer.collector.env)
    trainer.update()
    assert trainer.algorithm.replay.sample(300)["valid"].all()


def test_weights_that_are_no_longer_finite_stop_the_run():
    trainer = Trainer(
        restore_config(trainer_for("Ragged").config.to_dict() | {"reward_scale": 1e38})
    )
    with pytest.raises(UserError, match="diverged"):
        trainer.update()


def test_the_rewards_normaliser_follows_the_discounted_return():
    trainer = outside(
        "Constant", env_kwargs={"length": 3}, gamma=0.5, num_steps=2, normalize_reward=True
    )
    rollouts = [trainer.collector.collect() for _ in range(3)]
    deviation = torch.tensor([1, 1.5, 1.75]).std(correction=0)
    assert rollouts[-1]["training_reward"][0, 0].item() == pytest.approx(1 / deviation.item(), 1e-3)
