"""`--agg-func evidence` learns true likelihoods, and applies Bayes' rule."""

import math

import numpy as np
import pytest
import torch
from gymnasium import spaces

from environment import GAMES, Outcome, UserError
from learning import Trained, configure
from learning.model.encoder import definition
from learning.model.encoder.evidence import POSTERIOR_SCALE
from tests.learning.test_encoder_forms import CONTEXTS
from tests.tiny_games import LATENT, SECRETS, TinyGame, skip_steps, trained_for, trainer_for

EVIDENCE = LATENT | {"agg_func": "evidence", "has_rew_done": True, "history_size": 3}
EVIDENCE |= {"deterministic_latent": True}
HEADS = np.array([0.2, 0.5, 0.8])


@GAMES.register("Coins")
class Coins(TinyGame):
    """Each peer pays by a coin of its own. The last toss stays in sight, and is no news."""

    observation_space = spaces.Box(0, 1, (1,))
    horizon = 4

    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        self.random = np.random.default_rng(seed)
        self.toss, self.time = np.zeros(num_envs, np.float32), np.zeros(num_envs, np.int64)

    def reset(self, rows):
        self.toss[rows], self.time[rows] = 0.5, 0

    def observe(self, rows, seat):
        return self.toss[rows, None]

    def step(self, rows, actions):
        self.toss[rows] = self.random.random(len(rows)) < HEADS[actions[1]]
        self.time[rows] += 1
        never = np.zeros(len(rows), bool)
        return Outcome(np.stack([self.toss[rows]] * 2, 1), never, self.time[rows] == 4, {})


def centred(logits):
    return logits - logits.mean()


def test_it_learns_a_steps_log_likelihood_and_does_not_count_old_news_again():
    size = {"num_processes": 96, "num_steps": 24, "num_mini_batch": 2, "num_epochs": 2}
    schedule = {"lr": 0.02, "use_linear_lr_decay": True, "num_env_steps": 60 * 96 * 24}
    evidence = trained_for(60, "Coins", **EVIDENCE | size | schedule).policy.encoder.pre
    for last_toss in (0, 0.5, 1):
        for toss, likelihood in ((0, 1 - HEADS), (1, HEADS)):
            token = torch.tensor([[last_toss, 0, 1, 0, toss, 0]], dtype=torch.float32)
            expected = centred(torch.from_numpy(np.log(likelihood)).float())
            torch.testing.assert_close(centred(evidence(token)[0]), expected, atol=0.15, rtol=0)


def test_the_posterior_is_bayes_over_all_episodes_and_a_last_token_adds_nothing():
    encoder = trainer_for("Coins", **EVIDENCE).policy.encoder
    heads = torch.from_numpy(HEADS).float()
    encoder.pre.log_ratio.forward = lambda x: torch.where(x[:, 4:5] == 1, heads, 1 - heads).log()
    encoder.post = torch.nn.Identity()
    win, loss, last = [0, 1, 0, 0, 1, 0], [0, 0, 0, 1, 0, 1], [1, 0, 0, 0, 0, 1]
    episodes = [torch.tensor(each, dtype=torch.float32) for each in ([win, loss, last], [win])]
    # 0.2² × 0.8, 0.5³ and 0.8² × 0.2.
    expected = torch.tensor([0.032, 0.125, 0.128]) / 0.285
    torch.testing.assert_close(definition.encode(encoder, episodes) / POSTERIOR_SCALE, expected)


@pytest.mark.parametrize("context", CONTEXTS, ids=str)
def test_learning_finds_the_z_that_acting_had(context):
    trainer = trainer_for("Ragged", **EVIDENCE | context | {"has_next_obs": True, "lr": 0.05})
    skip_steps(trainer.collector.env, every=5)
    for _ in range(3):
        trainer.update()
    rollout = trainer.collector.collect()
    acted = rollout["latent"].flatten(0, 1)
    torch.testing.assert_close(trainer.policy(rollout.whole()).z, acted, atol=1e-4, rtol=1e-4)
    assert acted.std(0).max() > 0.1


def test_only_its_own_loss_reaches_the_likelihoods():
    trainer = trainer_for("Ragged", **EVIDENCE)
    encoder = trainer.policy.encoder
    encoder(trainer.collector.collect().whole()).sum().backward()
    assert all(each.grad is not None and each.grad.any() for each in encoder.post.parameters())
    assert all(each.grad is None or not each.grad.any() for each in encoder.pre.parameters())


def test_it_learns_during_the_classifiers_warm_up_and_the_actor_still_waits():
    warm_up = {"auxiliary_policy_cls_coef": 1, "policy_cls_warmup_steps": 1000}
    trainer = trainer_for("Ragged", **EVIDENCE | warm_up)
    before = {name: value.clone() for name, value in trainer.policy.state_dict().items()}
    trainer.update()
    after = trainer.policy.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {".".join(name.split(".")[:2]) for name in changed} == {"encoder.pre", "encoder.post"}
    assert trainer.setup.logger.take()["loss/peer_model"] == pytest.approx(
        2 * math.log(SECRETS), abs=0.2
    )


def test_a_new_run_takes_both_classifiers_and_a_pretrained_encoder_has_no_loss(tmp_path):
    source, path = trained_for(1, "Ragged", **EVIDENCE), str(tmp_path / "agent.pt")
    Trained.from_state(source.state_dict(), "source").save(path)
    started = trainer_for("Ragged", **EVIDENCE, init_from=path, seed=5)
    for name in ("before", "log_ratio"):
        theirs, own = (getattr(each.policy.encoder.pre, name) for each in (source, started))
        torch.testing.assert_close(own.state_dict(), theirs.state_dict())
    frozen = trained_for(1, "Ragged", **EVIDENCE, pretrained_encoder_dir=path)
    assert "loss/peer_model" not in frozen.setup.logger.take()


def test_with_another_size_of_pool_only_the_actor_and_critic_are_taken(capsys):
    flags = {"train_pool_size": 8, "teacher_steps": 0, "num_processes": 8}
    started = trainer_for("MPE", "rapport", init_from="mpe", **flags).policy
    assert "over 16 training peer sets, and this run has 8" in capsys.readouterr().err
    shipped = Trained.load("mpe").policy
    torch.testing.assert_close(started.actor.state_dict(), shipped.actor.state_dict())
    with pytest.raises(UserError, match="over 16 training peer sets, and this run has 8"):
        trainer_for("MPE", "rapport", pretrained_encoder_dir="mpe", **flags)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"has_rew_done": False}, "--has-rew-done or --has-next-obs"),
        ({"self_action_mode": False}, "--self-action-mode"),
        ({"opponent_id": 0}, "two or more training peer sets"),
        ({"encoder_base": "tf"}, "--encoder-base mlp"),
        ({"act_after_agg": True}, "--no-act-after-agg"),
        ({"auxiliary_policy_cls_coef": "inf"}, "finite"),
        ({"hidden_channels": [2], "kernel_sizes": [2]}, "--no-history-cnn"),
        ({"has_time_step": True}, "--all-has-all-time-steps"),
        ({"has_next_obs": True, "self_obs_mode": False, "self_action_mode": False}, "^--has-next"),
        ({"has_next_obs": True, "hidden_channels": [2], "kernel_sizes": [2]}, "^--has-next-obs"),
    ],
    ids=str,
)
def test_what_it_cannot_do_is_refused_by_its_cause(change, cause):
    with pytest.raises(UserError, match=cause):
        trainer_for("Ragged", **EVIDENCE | change)


@pytest.mark.parametrize(
    "flags",
    [{"agg_func": "max"}, {"encoder_base": "tf"}, {"auxiliary_policy_cls_coef": "inf"}],
    ids=str,
)
def test_predator_preys_default_gives_way_to_flags_that_need_pooling(flags):
    assert configure("MPE").to_dict()["agg_func"] == "evidence"
    assert configure("MPE", **flags).to_dict()["agg_func"] == flags.get("agg_func", "mean")
