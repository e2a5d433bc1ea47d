"""The GPU path on a pretend device: what goes where, and how often the two sides wait."""

import itertools

import pytest
import torch

from evaluation import OnlineSettings, online_test
from learning import Agent, Trainer
from learning.acting.player import play
from learning.checkpoints.trained import Trained
from tests.learning.test_grid import through_a_file
from tests.pretend_device import DEVICE, PretendDevice
from tests.tiny_games import LATENT, trainer_for, weights

REMEMBERS = LATENT | {"history_size": 2, "deterministic_latent": True}
EVERYTHING = REMEMBERS | {"has_rew_done": True, "has_meta_time_step": True, "agg_func": "mean_max"}
EVERYTHING |= {"all_has_all_time_steps": True, "all_has_final_obs": True, "stranger_weight": 1}
EVIDENCE = {"agg_func": "evidence", "has_next_obs": True, "has_time_step": True}
SHORT = {"num_processes": 18, "num_steps": 7, "num_mini_batch": 2, "hidden_dims": [8]}
TAUGHT = SHORT | {"teacher_steps": 252, "max_teachers": 1, "policy_cls_warmup_steps": 0}


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr("learning.trainer.choose_device", lambda *args: DEVICE)
    with PretendDevice() as mode:
        yield mode


def test_the_pretend_device_refuses_and_counts(device):
    there = torch.ones(3).to(DEVICE)
    with pytest.raises(RuntimeError, match="both devices"):
        there + torch.ones(3)
    with pytest.raises(TypeError):
        (2 * there).numpy()
    assert bool(there.any()) and len(there[there > 0].cpu().numpy()) == 3
    assert [device.calls.count(way) for way in ("upload", "download")] == [1, 3]


@pytest.mark.parametrize(
    ("game", "recipe", "flags"),
    [
        ("Ragged", None, EVERYTHING),
        ("Ragged", None, EVERYTHING | EVIDENCE),
        ("Ragged", None, {"joint_training": True, "recurrent_policy": True}),
        ("KuhnPoker", "paper", SHORT),
        ("Overcooked", "rapport", TAUGHT),
        ("Overcooked", "self_play", SHORT),
        ("Pendulum-v1", None, {}),
    ],
)
@torch.no_grad()
def test_each_acting_step_makes_the_same_calls_and_one_transfer_each_way(
    game, recipe, flags, device
):
    trainer = trainer_for(game, recipe, **flags)
    collector, steps = trainer.collector, []
    moves = play(collector.env, collector, collector.env.observe())
    next(moves)  # This one allocates the rollout.
    device.calls.clear()
    for _ in itertools.islice(moves, 6):  # The normalisers are updated after eight.
        steps.append(device.calls.copy())
        device.calls.clear()
    assert [steps[0].count(way) for way in ("upload", "download")] == [1, 1]
    assert all(calls == steps[0] for calls in steps)


@pytest.mark.parametrize(
    ("game", "recipe", "flags"),
    [
        ("Ragged", None, EVERYTHING | {"normalize_obs": True, "auxiliary_policy_cls_coef": 1}),
        ("Ragged", None, REMEMBERS | {"encoder_base": "tf", "pop_oldest_episode": True}),
        ("Ragged", None, {"recurrent_policy": True}),
        ("KuhnPoker", "best_response_dqn", {"num_processes": 40}),
        ("Overcooked", "rapport", TAUGHT),
        ("Pendulum-v1", None, {"normalize_reward": True}),
    ],
)
def test_the_device_learns_what_the_cpu_does_resumes_and_is_evaluated(game, recipe, flags, request):
    def trained():
        trainer = trainer_for(game, recipe, **flags | {"eps": 1e-2, "lr": 1e-2})
        for _ in range(3):
            trainer.update()
        saved = through_a_file(trainer.state_dict())
        trainer = Trainer(Trained.from_state(saved, "saved").config, saved)
        trainer.update()
        return trainer

    expected = weights(trained())
    request.getfixturevalue("device")
    trainer = trained()
    assert trainer.policy.device == DEVICE
    torch.testing.assert_close(weights(trainer).cpu(), expected, atol=1e-4, rtol=1e-4)
    settings = OnlineSettings(repeats=2, episodes=2, references=False, peers=[0])
    assert online_test(trainer.trained(), settings).scores["return"].table.shape == (1, 2)


def test_an_agent_follows_its_policys_device(request):
    trained = trainer_for("Ragged", **EVERYTHING).trained()

    def values():
        agent, seen = Agent(trained), []
        for number, obs in enumerate(torch.linspace(-1, 1, 20).view(5, 1, 2, 2).numpy()):
            seen += [agent.value(obs), agent.act(obs, deterministic=True)]
            agent.observe(-obs, reward=number, done=number == 2)
        return seen

    expected = values()
    request.getfixturevalue("device")
    assert trained.to(DEVICE).policy.device == DEVICE
    assert values() == pytest.approx(expected, abs=1e-5)
