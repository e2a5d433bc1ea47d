"""On a GPU, training agrees with the CPU and resumes exactly. Skipped without one."""

import pytest
import torch

from evaluation import OnlineSettings, online_test
from learning import Trainer
from learning.checkpoints.trained import Trained
from tests.evaluation.agents import opinionated, score
from tests.learning.test_grid import through_a_file
from tests.tiny_games import trainer_for, weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

SMALL = {"cuda": True, "device": "cuda", "cuda_deterministic": True}
SMALL |= {"num_processes": 40, "num_steps": 50}
CASES = [
    ("Overcooked", "advised", {"policy_cls_warmup_steps": 0}),
    ("Foraging", "rapport", {"policy_cls_warmup_steps": 0, "teacher_steps": 4000}),
    ("Overcooked", "paper", {"policy_cls_warmup_steps": 0}),
    ("Overcooked", "liamx", {}),
    ("Overcooked", "best_response", {}),
    ("Overcooked", "self_play", {"multi_agent": 2}),
    ("KuhnPoker", "default", {"encoder_base": "tf"}),
    ("KuhnPoker", "best_response_dqn", {}),
    ("MPE", "lilix", {}),
    ("MPE", "default", {"pcgrad": True, "num_mini_batch": 1}),
]


@pytest.fixture(autouse=True)
def any_kernels_afterwards():
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(("game", "recipe", "flags"), CASES)
def test_trains_resumes_exactly_and_is_evaluated(game, recipe, flags):
    trainer = trainer_for(game, recipe, **SMALL | flags)
    assert trainer.policy.device.type == "cuda"
    while trainer.trains_teachers:
        trainer.update()
    trainer.update()
    saved, before = through_a_file(trainer.state_dict()), weights(trainer)
    trainer.update()
    resumed = Trainer(Trained.from_state(saved, "saved").config, saved)
    resumed.update()
    assert torch.equal(weights(resumed), weights(trainer))
    assert not torch.equal(weights(trainer), before)
    settings = OnlineSettings(repeats=2, episodes=2, references=False)
    first, again = (online_test(each.trained(), settings).scores for each in (trainer, resumed))
    assert first["return"].table == pytest.approx(again["return"].table)


def test_the_interval_of_sampled_returns_is_round_the_cpus_exact_value():
    trained = opinionated("KuhnPoker", joint_training=True)
    exact = score(trained, peers=[5], episodes=1).scores["expected_return"].overall.mean
    trained.policy.cuda()
    returns = score(trained, peers=[5], episodes=1, repeats=4900).scores["return"].overall
    # A hand pays 1 or 2 either way, which bounds its variance, and so the interval's width.
    least, most = (1.96 * ((square - exact**2) / 4900) ** 0.5 for square in (1, 4))
    margin = (returns.high - returns.low) / 2
    assert least < margin < most
    # Twice the 95% margin, since each kind of GPU draws its own numbers.
    assert returns.low - margin < exact < returns.high + margin


@pytest.mark.parametrize("agg_func", ["mean", "max", "mean_max", "attn"])
def test_the_encoders_learning_form_equals_what_acting_saw(agg_func):
    trainer = trainer_for("Overcooked", "advised", agg_func=agg_func, **SMALL)
    trainer.update()
    batch = trainer.collector.collect().whole()
    torch.testing.assert_close(trainer.policy(batch).z, batch["latent"], atol=1e-3, rtol=1e-3)
