"""Every way of training solves a tiny game whose answer is known."""

import pytest
import torch

from environment import UserError
from learning import load_agent
from tests.tiny_games import LATENT, mean_reward, trained_for, trainer_for

BEST = (1 / 3 + 3) / 4
GUESS = {"history_size": 4, "num_processes": 24, "num_steps": 8, "lr": 0.01}
ADAPTIVE = GUESS | LATENT | {"use_meta_episode": True, "gamma": 0.5}
PACE = ADAPTIVE | {"deterministic_latent": True}
RECURRENT = {"recurrent_policy": True, "rnn_hidden_dim": 16, "all_has_final_obs": True}
DQN = {"algo": "dqn", "num_updates": 8, "mini_batch_size": 48, "target_update_period": 200}
DQN |= {"expl_decay_steps": 2000, "gamma": 0.5}
VBPE = GUESS | LATENT | {"e2e_obj": False, "use_latent_critic": False}


def solves(trainer, best, updates=60, steps=None):
    """Whether the score is exactly the best one, within that many updates."""
    for _ in range(updates // 3):
        for _ in range(3):
            trainer.update()
        if mean_reward(trainer, steps) == pytest.approx(best):
            return True
    return False


def test_only_the_history_reveals_the_peer():
    assert solves(trainer_for("Guess", **PACE), BEST, 12)
    blind = trained_for(12, "Guess", **without_history(PACE))
    assert mean_reward(blind) == pytest.approx(1 / 3)


def without_history(flags):
    unused = ("self_obs_mode", "self_action_mode", "pre_hidden_dims", "post_hidden_dims")
    return {key: value for key, value in flags.items() if key not in unused} | {
        "use_history": False
    }


@pytest.mark.parametrize(
    "flags",
    [
        {"agg_func": "sum"},
        {"agg_func": "max"},
        {"agg_func": "mean_max", "deterministic_latent": True, "normalize_latent": True},
        {"agg_func": "attn"},
        {"agg_func": "evidence", "has_next_obs": True},
        {"encoder_base": "tf", "tf_hidden_dim": 8, "tf_ff_dim": 8, "tf_n_heads": 2},
        {"last_episode_only": True},
        {"sample_size": 1},
        {"self_action_mode": False},
        {"use_latent_critic": False},
        {"share_actor_critic": True},
        {"recurrent_policy": True, "rnn_hidden_dim": 16},
        {"pcgrad": True},
        {"deterministic_latent": False},
        {"deterministic_latent": False, "discrete_latent": True, "auxiliary_policy_cls_coef": 1},
        {"deterministic_latent": False, "quantize_latent": 16, "auxiliary_policy_cls_coef": 1},
        {"auxiliary_policy_cls_coef": "inf", "encoder_updates": 8},
        {"contrastive_coef": 0.1, "auxiliary_transition_pred_coef": 1},
        DQN | {"use_latent_critic": False},
    ],
    ids=str,
)
def test_latent_policies_adapt(flags):
    assert solves(trainer_for("Guess", **PACE | flags), BEST)


def test_a_window_remembers_across_periods_and_a_refresh_waits():
    assert solves(trainer_for("Guess", **PACE, pop_oldest_episode=True), (1 / 3 + 7) / 8, steps=8)
    # For a fixed time, since an agent that is not kept waiting might pass this score on its way.
    late = trained_for(12, "Guess", **PACE, history_refresh_interval=2)
    assert mean_reward(late) == pytest.approx((2 / 3 + 2) / 4)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_recurrent_state_lasts_a_period_only_with_meta_episodes(cell):
    flags = GUESS | RECURRENT | {"joint_training": True, "rnn_type": cell, "gamma": 0.5}
    flags |= {"all_has_final_obs": False, "all_has_rew_done": True, "all_has_last_action": True}
    # Told only whether it was right, the best that it can do is to try the secrets in turn.
    assert solves(
        trainer_for("Guess", **flags, use_meta_episode=True), (1 / 3 + 2 / 3 + 2) / 4, 120
    )
    assert mean_reward(trained_for(20, "Guess", **flags)) < 0.6


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"tabular_actor": True, "tabular_critic": True, "hidden_dims": [64, 64], "lr": 0.1},
        {"recurrent_policy": True, "rnn_hidden_dim": 8},
        DQN,
        DQN | {"dueling": True},
        {"latent_training": True, "e2e_obj": True, "identity_encoder": True},
        {"latent_training": True, "e2e_obj": True, "emb_encoder": True, "latent_dim": 4},
    ],
    ids=str,
)
def test_policies_that_know_the_peer_are_always_right(flags):
    assert solves(trainer_for("Guess", **GUESS | flags), 1.0)


def test_joint_dqn_uses_what_its_observation_adds():
    flags = GUESS | DQN | {"joint_training": True, "all_has_final_obs": True}
    assert solves(trainer_for("Guess", **flags), BEST)


@pytest.mark.parametrize("recipe", ["pace", "generalist", "liamx", "lili", "lilix"])
def test_the_named_baselines_adapt(recipe):
    flags = GUESS | {"gamma": 0.5, "hidden_dims": [16], "num_mini_batch": 4, "lr": 0.002}
    assert solves(trainer_for("Guess", recipe, **flags), BEST)


def test_liam_forgets_between_episodes_but_predicts_the_peer():
    trainer = trained_for(15, "Guess", "liam", **GUESS, hidden_dims=[16], num_epochs=1)
    assert mean_reward(trainer) == pytest.approx(1 / 3)
    trainer.setup.logger.take()
    trainer.update()
    assert trainer.setup.logger.take()["loss/peer_action"] == pytest.approx(1.0986, abs=0.1)


@pytest.mark.parametrize(
    "flags",
    [
        {"recon_obj": True},
        {"value_obj": True, "kl_coef": 0.001},
        {"recon_obj": True, "collect_all": True, "equal_sampling": True, "num_mini_batch": 8},
        {"recon_obj": True, "pcgrad": True, "contrastive_coef": 0.1},
    ],
    ids=str,
)
def test_vbpe_turns_best_responses_into_an_adapting_agent(flags, guess_teachers):
    if flags.get("collect_all"):
        # The teachers' own action would give the secret away, as it never does in play.
        flags = flags | {"self_action_mode": False}
    assert solves(trainer_for("Guess", **VBPE | flags, pretrained_policy_dir=guess_teachers), BEST)


def test_soft_imitation_teaches_and_stays_out_of_the_reported_return(guess_teachers):
    flags = PACE | {"soft_imitation_init_prob": 0.8, "soft_imitation_decay_steps": 4000}
    trainer = trained_for(1, "Guess", **flags, pretrained_policy_dir=guess_teachers)
    first = trainer.setup.logger.take()
    assert first["policy/imitated"] == pytest.approx(0.8, abs=0.1)
    assert first["signal/success"] > 0.75 and first["train/return"] < 0.55
    assert solves(trainer, BEST)


def test_a_pretrained_encoder_is_frozen_and_enough(finished_run, tmp_path):
    flags = PACE | {"auxiliary_policy_cls_coef": "inf", "encoder_updates": 8}
    source = finished_run(tmp_path / "run", env_name="Guess", num_env_steps=1500, **flags)
    trainer = trainer_for("Guess", **PACE, pretrained_encoder_dir=source)
    assert solves(trainer, BEST)
    pretrained = load_agent(source).trained.policy.encoder.state_dict()
    torch.testing.assert_close(trainer.policy.encoder.state_dict(), pretrained, atol=0, rtol=0)


def test_a_pretrained_encoder_brings_its_normaliser_and_keeps_it(finished_run, tmp_path):
    flags = PACE | {"normalize_obs": True}
    source = finished_run(tmp_path / "run", env_name="Guess", num_env_steps=200, **flags)
    policy = trained_for(2, "Guess", **flags, pretrained_encoder_dir=source).policy
    pretrained = load_agent(source).trained.policy.obs_moments.state_dict()
    torch.testing.assert_close(policy.obs_moments.state_dict(), pretrained, atol=0, rtol=0)
    with pytest.raises(UserError, match="--normalize-obs True"):
        trainer_for("Guess", **PACE, pretrained_encoder_dir=source)


def test_advice_overrules_reward_and_then_fades():
    trainer = trainer_for("Ragged", lr=0.02, advice_coef=20, advice_decay_steps=30 * 54)
    for _ in range(10):
        trainer.update()
    rollout = trainer.collector.collect()
    assert (rollout["action"][..., 0] == rollout["peer_id"]).float().mean() > 0.9
    trainer.setup.step = 30 * 54
    assert "loss/advice" in trainer.setup.logger.take()
    trainer.update()
    assert "loss/advice" not in trainer.setup.logger.take()


def test_advice_that_is_missing_or_illegal_is_reported(capsys):
    trainer = trainer_for("Ragged", advice_coef=1)
    rollout, advice = trainer.collector.collect(), trainer.setup.objectives["advice"]
    rollout["signal/advice"][:] = -1
    for _ in range(2):
        advice.prepare(rollout)
    assert capsys.readouterr().err.count("no advice") == 1
    rollout["mask"] = torch.tensor([True, False, True]).expand(*rollout.shape, 3)
    for action in (1, 3):
        rollout["signal/advice"][0, 0] = action
        with pytest.raises(UserError, match="not legal"):
            advice.prepare(rollout)


def test_another_signal_can_hold_the_advice():
    trainer = trained_for(5, "Ragged", lr=0.02, advice_coef=20, advice_signal="advice_of_0")
    assert (trainer.collector.collect()["action"] == 0).float().mean() > 0.9
    with pytest.raises(UserError, match="this game's are advice, advice_of_0"):
        trainer_for("Ragged", advice_coef=1, advice_signal="key_point")


@pytest.mark.parametrize(
    ("game", "flags"),
    [("Guess", {}), ("Ragged", {"algo": "dqn"}), ("Overcooked", {"multi_agent": 2})],
)
def test_advice_that_cannot_be_followed_is_refused(game, flags):
    with pytest.raises(UserError, match="--advice-coef has no effect"):
        trainer_for(game, advice_coef=1, **flags)
