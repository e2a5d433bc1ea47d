"""Losses, reward shapers, callbacks and networks from outside the package."""

import pytest
import torch
from torch import nn

from environment import Settings, UserError
from learning import (
    ALGORITHMS,
    NETWORKS,
    OBJECTIVES,
    PPO_,
    Callback,
    Loss,
    Network,
    Objective,
    Run,
    Trainer,
)
from learning.config.configuration import restore_config
from tests.tiny_games import LATENT, trained_for, trainer_for


@pytest.fixture
def register(monkeypatch):
    return lambda registry, name, part: monkeypatch.setitem(registry._parts, name, part)


class ShrinkSettings(Settings):
    """Shrinking"""

    shrink_coef: float = 0.5


class Shrink(Loss):
    Settings = ShrinkSettings

    def loss(self, out):
        return self.settings.shrink_coef * out.batch.mean(out.value.square())


@pytest.mark.parametrize(
    ("flags", "is_on"), [({}, True), ({"shrink_coef": 0.5}, True), ({"shrink_coef": 0}, False)]
)
def test_a_part_is_on_while_its_weight_is_not_zero(flags, is_on, register):
    register(OBJECTIVES, "shrink", Shrink)
    assert ("shrink" in trainer_for("Guess", **flags).setup.objectives) == is_on


def test_with_a_weight_of_zero_a_part_is_off_and_its_other_settings_are_refused(register):
    class PowerSettings(ShrinkSettings):
        shrink_power: int = 2

    register(OBJECTIVES, "shrink", part := type("Power", (Shrink,), {"Settings": PowerSettings}))
    trainer = trainer_for("Guess", shrink_power=3)
    assert "shrink" in trainer.setup.objectives
    stored = restore_config(trainer.config.to_dict() | {"shrink_coef": 0})
    assert not part.is_wanted(stored, trainer.setup.spec)
    with pytest.raises(UserError, match="--shrink-power has no effect without --shrink-coef"):
        trainer_for("Guess", shrink_coef=0, shrink_power=3)


@pytest.mark.parametrize(("flags", "state"), [({}, "off"), ({"bonus_decay": 0.5}, "on")])
def test_a_run_says_whether_a_part_without_a_named_weight_is_on(flags, state, register):
    class BonusSettings(Settings):
        """Bonus"""

        bonus_scale: float = 0.1
        bonus_decay: float = 0.99

    register(OBJECTIVES, "shrink", Shrink)
    register(OBJECTIVES, "bonus", type("Bonus", (Loss,), {"Settings": BonusSettings}))
    trainer = trainer_for("Guess", **flags)
    assert [note.split(".")[0] for note in trainer.task.notes] == [f"The part bonus is {state}"]
    assert ("bonus" in trainer.setup.objectives) == (state == "on")


def test_a_run_from_when_that_weight_left_it_off_resumes_without_it(register):
    saved = trained_for(1, "Guess").state_dict()
    del saved["parts"]
    register(OBJECTIVES, "shrink", Shrink)
    resumed = Trainer(trainer_for("Guess").config, saved)
    again = Trainer(resumed.config, resumed.state_dict())
    assert not resumed.setup.objectives and not again.setup.objectives


def test_an_objective_gets_every_kind_of_hook(register):
    calls = []

    def noting(name):
        return lambda *given: calls.append(name) or getattr(Objective, name)(*given)

    hooks = ["look", "steer", "observe", "reward", "before_update"]
    hooks += ["trains_alone", "trust_region", "loss", "after_update"]
    body = {name: noting(name) for name in hooks} | {"Settings": ShrinkSettings}
    register(OBJECTIVES, "all", type("All", (Objective,), body))
    trained_for(1, "Guess")
    assert list(dict.fromkeys(calls)) == hooks


def test_a_callback_sees_each_update_and_can_stop_the_run(tmp_path):
    class Stop(Callback):
        def on_start(self, run):
            self.seen = ["start"]

        def after_update(self, rollout):
            self.seen.append(rollout.shape)

        def on_update(self, run, metrics):
            return metrics["step"] < 2 * 54

        def on_end(self, run):
            self.seen.append(run.trainer.step)

    with Run.start(trainer_for("Guess").config, tmp_path) as run:
        run.train(callbacks=[stop := Stop()])
    assert stop.seen == ["start", (9, 6), (9, 6), 108]
    with Run.resume(tmp_path) as run:
        assert run.trainer.step == 108


def test_parts_go_by_what_an_algorithm_supports_and_not_by_its_name(register):
    steps = []

    class Mine(PPO_):
        def descend(self, batch, own_loss):
            steps.append(super().descend(batch, own_loss))
            return steps[-1]

    register(ALGORITHMS, "mine", Mine)
    flags = {"costs": ["key_point"], "joint_training": True}
    assert "loss/constraint" in trained_for(1, "Ragged", algo="mine", **flags).setup.logger.take()
    assert steps == [True] * 16
    with pytest.raises(UserError, match="--costs has no effect without an algorithm that clips"):
        trainer_for("Ragged", algo="dqn", **flags)


def test_a_registered_network_is_the_actors_and_the_critics_body(register):
    class Gated(nn.Linear):
        def forward(self, x, z):
            return nn.functional.glu(super().forward(torch.cat([x, z], -1)))

    class GatedNetwork(Network):
        def make_body(self, settings, inputs, latent_size):
            return Gated(inputs + latent_size, 10), 5

    register(NETWORKS, "gated", GatedNetwork)
    before, after = (trained_for(n, "Guess", **LATENT, network="gated").policy for n in (0, 1))
    assert not torch.equal(before.actor.body.weight, after.actor.body.weight)
    assert isinstance(after.critic.body, Gated)
    with pytest.raises(UserError, match="gated"):
        trainer_for("Guess", network="gates")


def test_the_policy_is_an_ordinary_torch_call():
    trainer = trainer_for("Guess", **LATENT, num_steps=50)
    policy, batch, called = trainer.policy, trainer.collector.collect().whole(), []
    parts = [policy.encoder, policy.actor.body.layers[0], policy.actor, policy.critic, policy]
    for part in parts:
        part.register_forward_hook(lambda module, *_: called.append(module))
    with torch.no_grad():
        plain, partial = policy(batch), policy(batch, critic=False)
    assert called[: len(parts)] == parts
    tracked = policy(batch)
    with torch.no_grad():
        assert tracked.value.grad_fn and tracked.z.grad_fn
    assert not any(each.requires_grad for each in (plain.z, plain.value, partial.value))


def test_advice_is_computed_only_if_something_may_read_it():
    class Reader(Callback):
        def before_update(self, rollout):
            self.fields = set(rollout.fields)

    trainer, reader = trained_for(1, "Overcooked", joint_training=True), Reader()
    logged = trainer.setup.logger.take()
    assert "signal/success" in logged and "signal/advice" not in logged
    trainer.callbacks.append(reader)
    trainer.update()
    assert "signal/advice" in reader.fields
