"""Advice on real numbers, from any task."""

import pytest
import torch

from environment import UserError
from environment.isaac.reading import read_signals
from learning import configure
from tests.control_envs import Aim, Coached, control_name
from tests.tiny_games import trained_for, trainer_for

COACHED, FLAGS = control_name("Coached"), {"advice_coef": 1, "use_dummy_vec_env": True}


@pytest.mark.parametrize(("action_dist", "bound"), [("gaussian", 1), ("beta", 0.98)])
def test_advice_in_the_tasks_units_is_learned_from_the_steps_that_have_it(action_dist, bound):
    trainer = trained_for(12, COACHED, **FLAGS, action_dist=action_dist, lr=0.02, num_steps=8)
    rollout = trainer.collector.collect()
    trainer.setup.objectives["advice"].prepare(rollout)
    given, target = rollout["is_advised"], rollout["obs"][..., 1]
    assert given.all(1).tolist() == given.any(1).tolist() == [True, False] * 4
    expected = torch.stack([target, torch.full_like(target, bound)], -1)[given]
    torch.testing.assert_close(rollout["advice"][given], expected)
    assert (rollout["action"][given] - expected).abs().mean() < 0.15


def test_a_controller_may_fall_silent(monkeypatch, capsys):
    trainer = trained_for(1, COACHED, **FLAGS)
    monkeypatch.setattr(Coached, "step", Aim.step)
    trainer.update()
    assert "no advice in a whole rollout" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "env_kwargs", "message"),
    [
        ("Coached", {"parts": 1}, "an array of 2"),
        ("Coached", {"parts": 3}, "an array of 2"),
        ("Aim", {}, "reported no 'advice'"),
    ],
)
def test_advice_that_is_absent_or_of_another_size_is_refused(name, env_kwargs, message):
    with pytest.raises(UserError, match=message):
        trainer_for(control_name(name), **FLAGS, env_kwargs=env_kwargs).update()


def test_a_built_in_task_without_a_teacher_is_refused_at_once():
    with pytest.raises(UserError, match="--advice-coef has no effect"):
        configure("Crane", advice_coef=1)


def test_a_simulators_advice_is_absent_where_it_is_not_a_number():
    signals = read_signals({"advice": torch.tensor([[1, 2], [torch.nan, 3]])}, 2)
    expected = {"advice": [1, 0], "advice/0": [1, 0], "advice/1": [2, 3]}
    assert {name: values.tolist() for name, values in signals.items()} == expected
