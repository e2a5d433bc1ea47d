"""Settings of the algorithms and inputs, each seen to do what it says."""

import pytest
import torch

from environment import UserError
from evaluation import OnlineSettings, online_test
from learning import Trainer, configure
from learning.algo.optimiser import Optimiser
from learning.config.configuration import continued_config
from learning.storage.rollout import Batching, Minibatches
from tests.tiny_games import LATENT, trained_for, trainer_for, weights

JOINT = {"joint_training": True}
APART = LATENT | {"history_size": 3, "auxiliary_policy_cls_coef": "inf", "num_steps": 30}
TRANSFORMER = LATENT | {"encoder_base": "tf", "tf_hidden_dim": 8, "history_size": 3}
VBPE = {"latent_training": True, "recon_obj": True, "history_size": 3}


@pytest.fixture
def descents(monkeypatch):
    """The optimiser of each gradient step."""
    made, step = [], Optimiser.follow_gradients
    monkeypatch.setattr(Optimiser, "follow_gradients", lambda own: made.append(own) or step(own))
    return made


def changed_parts(trainer):
    before = {name: value.clone() for name, value in trainer.policy.state_dict().items()}
    trainer.update()
    after = trainer.policy.state_dict()
    return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}


@pytest.mark.parametrize(
    ("base", "change"),
    [
        (JOINT, {"use_gae": True}),
        (JOINT | {"use_gae": True}, {"gae_lambda": 0.5}),
        (JOINT, {"disable_advantage_norm": True}),
        (JOINT, {"eps": 0.1}),
        (JOINT | {"recurrent_policy": True}, {"rnn_chunk_length": 1}),
        (JOINT, {"pcgrad": True}),
        (TRANSFORMER, {"tf_n_heads": 1}),
        (TRANSFORMER, {"tf_n_layers": 2}),
        (TRANSFORMER, {"tf_ff_dim": 4}),
        (APART | TRANSFORMER, {"tf_dropout": 0.5}),
        (LATENT | {"contrastive_coef": 1}, {"contrastive_n_layers": 1}),
        (JOINT | {"hidden_channels": [2], "kernel_sizes": [2]}, {"paddings": [1]}),
    ],
    ids=str,
)
def test_a_setting_changes_the_weights(base, change):
    base = base | {"num_epochs": 1, "num_mini_batch": 2}
    assert not torch.equal(*(weights(trained_for(1, "Ragged", **f)) for f in (base, base | change)))


def test_environments_are_rounded_up_and_spread_evenly():
    rollout = trainer_for("Ragged", num_processes=7).collector.collect()
    assert rollout.shape == (9, 9) and rollout["peer_id"][0].bincount().tolist() == [3, 3, 3]


def test_epochs_minibatches_and_the_kl_stop(descents):
    trained_for(1, "Ragged", **JOINT, num_epochs=3, num_mini_batch=5)
    assert len(descents) == 15
    trained_for(1, "Ragged", **JOINT, lr=0.1, target_kl=1e-4)
    assert len(descents) == 15 + 1


@pytest.mark.parametrize(("flags", "last"), [({}, 0.25), ({"lr_decay_steps": 6 * 54}, 0.5)])
def test_the_rates_decay_linearly(flags, last):
    flags = flags | {"lr": 1e-3, "critic_lr": 2e-3, "use_linear_lr_decay": True}
    groups = trained_for(
        4, "Ragged", num_env_steps=4 * 54, **flags
    ).algorithm.optimiser.adam.param_groups
    assert [group["lr"] for group in groups] == pytest.approx([1e-3 * last, 2e-3 * last])


def test_the_critic_has_its_own_rate():
    assert changed_parts(trainer_for("Ragged", lr=1e-45, critic_lr=1e-3)) == {"critic"}


@pytest.mark.parametrize(("target", "factor"), [(1e3, 1.5**3), (1e-9, 1.5**-3)])
def test_the_adaptive_rate(target, factor):
    flags = {"lr": 2e-3, "adaptive_lr_kl": target, "num_epochs": 1}
    assert trained_for(1, "Ragged", **JOINT, **flags).algorithm.optimiser.rate == pytest.approx(
        2e-3 * factor
    )


def test_only_the_classification_loss_trains_in_the_warm_up():
    trainer = trainer_for(
        "Ragged", **LATENT, auxiliary_policy_cls_coef=1, policy_cls_warmup_steps=54
    )
    assert changed_parts(trainer) == {"encoder"}
    assert changed_parts(trainer) == {"encoder", "actor", "critic"}


def test_an_encoder_that_is_trained_apart_waits_for_its_interval():
    trainer = trainer_for("Ragged", **APART, encoder_update_interval=360)
    assert changed_parts(trainer) == {"actor", "critic"}
    assert changed_parts(trainer) == {"encoder", "actor", "critic"}


def test_how_much_an_encoder_is_trained_apart(descents):
    def count(**flags):
        descents.clear()
        trainer = trained_for(1, "Guess", **APART | flags)
        return sum(each is not trainer.algorithm.optimiser for each in descents)

    # There are 60 periods of 3 steps, and 6 of them are held out.
    assert (count(), count(encoder_epochs=3), count(encoder_updates=7)) == (1, 3, 7)
    assert count(encoder_mini_batch_size=27) == 6
    assert count(encoder_mini_batch_size=27, encoder_max_samples_per_period=1) == 2
    assert count(encoder_mini_batch_size=3, history_full_size=6) == 10


def test_held_out_accuracy_is_what_the_history_allows():
    trainer = trained_for(
        4, "Guess", **APART, lr=0.02, encoder_updates=20, deterministic_latent=True
    )
    trainer.setup.logger.take()
    trainer.update()
    accuracy = trainer.setup.logger.take()["classifier/held_out/accuracy"]
    assert accuracy == pytest.approx((1 / 3 + 2) / 3, abs=0.01)


def test_what_is_added_to_observations():
    flags = {"all_has_rew_done": True, "all_has_last_action": True, "all_has_all_time_steps": True}
    flags |= {
        "all_has_final_obs": True,
        "history_size": 2,
        "use_meta_episode": True,
        "num_steps": 40,
    }
    rollout = trainer_for("Ragged", **flags).collector.collect()
    reward, done, action, time, episode, final = rollout["obs"][1:, :, 4:].split(
        [1, 1, 3, 1, 1, 4], -1
    )
    goes_on, ended = ~rollout["period_end"][:-1], rollout["done"][:-1]
    assert torch.equal(reward[..., 0], rollout["reward"][:-1] * goes_on)
    assert torch.equal(done[..., 0].bool(), ended & goes_on)
    assert torch.equal(action, torch.eye(3)[rollout["action"][:-1, :, 0]] * goes_on[..., None])
    assert torch.equal(time[..., 0], (rollout["obs"][:-1, :, 9] + 0.25) * ~ended)
    assert torch.equal(episode[..., 0], ended.cumsum(0) % 2 / 2)
    assert torch.equal(final.any(-1), ended & goes_on)


@pytest.mark.parametrize("own_obs", [True, False])
def test_privileged_tokens_hold_the_peers_side(own_obs):
    flags = LATENT | {"self_obs_mode": own_obs, "self_action_mode": False}
    trainer = trainer_for("Ragged", **flags)
    theirs = trainer.collector.env.game.observe(torch.arange(6).numpy(), 1)
    rollout = trainer.collector.collect()
    first = rollout.history.state_dict()["tokens"][:6]
    assert torch.equal(first[:, :4], rollout["obs"][0] if own_obs else torch.from_numpy(theirs))
    assert first[:, 4:].argmax(1).tolist() == [0, 1, 2, 0, 1, 2]
    assert trainer.trained().is_privileged


def test_dqns_exploration_start_target_and_buffer(descents):
    flags = {"algo": "dqn", "expl_eps": 0.9, "expl_eps_final": 0, "expl_decay_steps": 3000}
    flags |= {"learning_starts": 2000, "num_updates": 3, "target_update_period": 3000}
    trainer = trainer_for("Guess", **flags, num_processes=120, buffer_size=10, mini_batch_size=30)
    dqn, collect = trainer.algorithm, trainer.collector.collect

    def greedy_share():
        rollout = collect()
        best = trainer.policy(rollout.whole()).distribution.mode()
        return (best == rollout["action"].flatten(0, 1)).float().mean().item()

    def target_is_fresh():
        return torch.equal(*(p.actor.heads["action"].weight for p in (dqn.target, trainer.policy)))

    assert greedy_share() == pytest.approx(0.1 + 0.9 / 3, abs=0.05)
    trainer.update()
    assert not descents and target_is_fresh()
    trainer.update()
    assert len(descents) == 3 and not target_is_fresh()
    learned = trainer.policy.actor.heads["action"].weight.clone()
    trainer.update()
    assert torch.equal(dqn.target.actor.heads["action"].weight, learned) and greedy_share() == 1
    assert dqn.replay.state_dict()["fields"]["obs"].shape[:2] == (10, 120)
    assert dqn.replay.sample(30, 3)["policy_id"].bincount().tolist() == [10, 10, 10]


def test_replayed_periods_give_the_z_that_acting_gave():
    flags = LATENT | {"algo": "dqn", "use_latent_critic": False, "learning_starts": 10**6}
    trainer = trainer_for(
        "Ragged", **flags, history_size=3, buffer_size=20, deterministic_latent=True
    )
    replay, acted = trainer.algorithm.replay, {}
    for _ in range(6):
        rollout = trainer.collector.collect()
        whole = rollout.whole()
        acted |= dict(zip(map(tuple, whole["place"].tolist()), trainer.policy(whole).z))
        replay.add(rollout)
        trainer.collector.refresh()
    batch = replay.sample(200)
    expected = torch.stack([acted[tuple(place)] for place in batch["place"].tolist()])
    torch.testing.assert_close(trainer.policy(batch).z, expected)


def test_balanced_minibatches_and_equal_sampling(ragged_teachers):
    rollout = trainer_for("Ragged", **JOINT).collector.collect()
    for batch in Minibatches(rollout, Batching()).epoch(3, balanced=True):
        assert batch["policy_id"].bincount().tolist() == [6, 6, 6]
    flags = VBPE | {"pretrained_policy_dir": ragged_teachers}
    assert not torch.equal(
        *(weights(trained_for(1, "Ragged", **flags, equal_sampling=on)) for on in (0, 1))
    )


def test_soft_imitation_rises_across_the_period(guess_teachers):
    flags = {
        "soft_imitation_init_prob": 0.8,
        "soft_imitation_prob_dist": "linear",
        "history_size": 4,
    }
    flags |= {"pretrained_policy_dir": guess_teachers, "num_processes": 1500, "num_steps": 4}
    shares = trainer_for("Guess", **JOINT, **flags).collector.collect()["steered"].float().mean(1)
    assert shares.tolist() == pytest.approx([0.2, 0.4, 0.6, 0.8], abs=0.04)


def test_collected_data_is_saved_and_loaded(finished_run, guess_teachers, tmp_path):
    flags = VBPE | {"pretrained_policy_dir": guess_teachers, "collect_all": True}
    source = finished_run(
        tmp_path / "a", env_name="Guess", num_env_steps=400, save_data=True, **flags
    )
    trainer = trained_for(2, "Guess", **flags, load_data_dir=source)
    data = trainer.algorithm.stored_rollout()
    assert data.shape == (8, 24) and data["reward"].mean() > 0.9
    assert "train/return" not in trainer.setup.logger.take(), "nothing new is played"
    with pytest.raises(UserError, match="another has rew done"):
        trainer_for("Guess", **flags, load_data_dir=source, has_rew_done=True)


def test_best_responses_from_one_run_each_become_frozen_critics(finished_run, tmp_path):
    runs = [
        finished_run(tmp_path / f"{n}", env_name="Guess", opponent_id=n, num_env_steps=1)
        for n in range(3)
    ]
    flags = LATENT | {"use_latent_critic": False, "pretrained_policy_dir": f"{tmp_path}/%OPP_ID%"}
    trainer = trainer_for("Guess", **flags)
    assert changed_parts(trainer) == {"encoder", "actor"}
    for number, run in enumerate(runs):
        saved = torch.load(f"{run}/checkpoints/latest.pt", weights_only=True)["policy"]
        assert torch.equal(
            trainer.policy.critic.heads["value"].weight[number],
            saved["critic.heads.value.weight"][0],
        )
    with pytest.raises(UserError, match="another training pool"):
        trainer_for("Guess", **flags | {"pretrained_policy_dir": runs[0]})
    with pytest.raises(UserError, match="trained with --value-obj"):
        trainer_for(
            "Guess",
            latent_training=True,
            value_obj=True,
            pretrained_policy_dir=flags["pretrained_policy_dir"],
        )


BASELINES = ("generalist", "liam", "liamx", "no_history")
RECIPES = ("default", "rapport", "paper", "pace", "lili", "lilix", *BASELINES)
GAMES = ("Overcooked", "KuhnPoker", "MPE", "Foraging")


@pytest.mark.parametrize(
    ("game", "recipe"),
    [(g, r) for g in GAMES for r in RECIPES if (g, r) != ("Foraging", "paper")]
    + [("Overcooked", "advised")]
    + [(g, r) for g in ("Hanabi", "LeducPoker") for r in ("default", "rapport", "no_history")],
)
def test_every_recipe_of_every_game_trains(game, recipe):
    sizes = {"num_processes": 1, "num_steps": 4, "num_epochs": 1, "num_mini_batch": 1}
    if configure(game, recipe).to_dict()["teacher_steps"]:
        sizes["teacher_steps"] = 500
    trainer = Trainer(configure(game, recipe, threads=1, **sizes))
    while trainer.trains_teachers:
        trainer.update()
    assert changed_parts(trainer)
    assert trainer.policy.reads_history == (recipe not in BASELINES)
    assert trainer.trained().is_privileged == (recipe == "paper" and game != "MPE")


@pytest.mark.parametrize("game", ["Hanabi", "LeducPoker"])
def test_the_card_games_train_by_self_play(game):
    sizes = {"num_processes": 4, "num_steps": 8, "num_mini_batch": 1}
    assert changed_parts(Trainer(configure(game, "self_play", threads=1, **sizes)))


def test_a_recipes_schedules_give_way_to_what_the_user_changes():
    decaying = ("Overcooked", "best_response")
    assert configure(*decaying, num_env_steps=50e6).to_dict()["lr_decay_steps"] is None
    assert configure("Overcooked", entropy_coef=0).to_dict()["ent_coef_decay_steps"] is None
    stored = {"config": configure(*decaying).to_dict(), "step": 10}
    longer = continued_config(stored, {"num_env_steps": 50e6, "step_mode": True}).to_dict()
    assert stored["config"]["lr_decay_steps"] and longer["lr_decay_steps"] is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (LATENT | {"kl_coef": 1, "kl_cycle": 54}, "two rollouts: 108"),
        (APART | {"contrastive_coef": 1}, "an encoder that learns"),
        (APART | {"auxiliary_transition_pred_coef": 1}, "an encoder that learns"),
        ({"recipe": "generalist", "algo": "dqn"}, "--recurrent-policy needs --algo ppo"),
    ],
    ids=str,
)
def test_what_could_not_work_is_refused(flags, message):
    with pytest.raises(UserError, match=message):
        trainer_for("Ragged", **flags)


def test_teachers_must_have_played_by_the_same_rules(ragged_teachers):
    with pytest.raises(UserError, match="another --generous-to"):
        trainer_for("Ragged", **VBPE, pretrained_policy_dir=ragged_teachers, generous_to=1)


def test_one_best_response_is_scored_against_its_own_opponent():
    trainer = trainer_for("Guess", opponent_id=2)
    result = online_test(trainer.trained(), OnlineSettings(repeats=2), trainer.task)
    assert (result.pool, list(result.peers.values())) == ("train", ["keeps 2"])
