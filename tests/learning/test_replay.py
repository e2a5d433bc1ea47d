"""What is kept of past rollouts, and how often each part of it is learned from."""

import pytest
import torch

from environment import UserError
from learning.storage.replay import Replay
from learning.storage.rollout import Recorder
from tests.tiny_games import LATENT, trainer_for


@pytest.mark.parametrize("capacity", [40, 12])
def test_latent_dqn_draws_each_step_equally_whatever_its_periods_length(capacity):
    trainer = trainer_for("Ragged", **LATENT, history_size=1)
    replay = Replay(capacity, {"place", "number"}, trainer.setup.new_history())
    for turn in range(2):
        rollout = trainer.collector.collect()
        rollout["number"] = torch.arange(54).view(9, 6) + 54 * turn
        replay.add(rollout)
        trainer.collector.refresh()
    counts = torch.cat([replay.sample(20)["number"] for _ in range(500)]).bincount()
    kept = counts[-6 * min(capacity, 18) :].float()
    assert kept.sum() == counts.sum()
    assert (kept / kept.mean() - 1).abs().max() < 0.35


def test_a_rollout_that_is_kept_past_later_ones_gives_the_z_that_acted():
    trainer = trainer_for("Ragged", **LATENT, history_size=2, deterministic_latent=True)
    kept = trainer.collector.collect()
    for _ in range(2):
        trainer.collector.refresh()
        trainer.collector.collect()
    torch.testing.assert_close(trainer.policy(kept.whole()).z, kept.flat()["latent"])


@pytest.mark.parametrize("flags", [{}, {"multi_agent": 2}])
def test_the_target_is_refreshed_by_environment_steps(flags, monkeypatch):
    dqn = {"algo": "dqn", "num_updates": 1, "target_update_period": 4 * 54, "joint_training": True}
    trainer, refreshed = trainer_for("Guess", **dqn, **flags), []
    monkeypatch.setattr(
        trainer.algorithm.target, "load_state_dict", lambda _: refreshed.append(trainer.step // 54)
    )
    for _ in range(8):
        trainer.update()
    assert refreshed == [3, 7]


def test_a_recorded_field_is_a_copy_and_zero_where_a_step_lacked_it():
    recorder, reused = Recorder(3), torch.tensor([1.0, 2.0])
    recorder.add({"reward": reused})
    recorder.add({"reward": reused.add_(10), "final_value": reused})
    recorder.add({"reward": reused.add_(10)})
    assert recorder.fields["reward"].tolist() == [[1, 2], [11, 12], [21, 22]]
    assert recorder.fields["final_value"].tolist() == [[0, 0], [11, 12], [0, 0]]


@pytest.mark.parametrize("first", [torch.bool, torch.int64, torch.bfloat16, torch.float64])
def test_recorded_steps_of_several_types_are_what_stacking_them_gives(first):
    steps = [torch.ones(2, dtype=first), torch.tensor([0.7, 1.9]), torch.zeros(2, dtype=first)]
    recorder = Recorder(4)
    for step in steps:
        recorder.add({"mine": step})
    torch.testing.assert_close(recorder.fields["mine"][:3], torch.stack(steps), atol=0, rtol=0)
    with pytest.raises(UserError, match=r"mine had the shape \(2,\) at one step, and \(1,\)"):
        recorder.add({"mine": torch.ones(1)})


def test_a_rollout_after_an_interrupted_one_is_whole(monkeypatch):
    collector = trainer_for("Ragged").collector
    observe = collector.observe

    def interrupt(step):
        observe(step)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(collector, "observe", interrupt)
        collector.collect()
    assert collector.collect().shape == (9, 6)
