"""Rollback, warm-up, curricula, milestones and the other parts that plug into PPO_."""

import copy
import shutil

import pytest
import torch

from environment import UserError
from evaluation import OnlineSettings, online_test
from learning import Run, Trained, configure, load_agent
from learning.checkpoints.run_folder import read_metrics
from learning.metrics import EpisodeScores, EpisodeWindow, MetricsLogger
from learning.storage.batch import Batch
from learning.storage.returns import discounted_so_far
from learning.storage.rollout import RolloutStorage
from tests.commands.runs import checkpoint_names, same, saved
from tests.control_envs import control_name
from tests.learning.test_settings_take_effect import changed_parts
from tests.tiny_games import trained_for, trainer_for, weights

AIM, LADDER, SHORTCUT = map(control_name, ("Aim", "Ladder", "Shortcut"))
TINY = {"algo": "ppo", "threads": 1, "cuda": False, "hidden_dims": [16], "num_processes": 8}


def run_in(folder, env_name, **flags):
    with Run.start(configure(env_name, **TINY | {"num_steps": 16} | flags), folder) as run:
        run.train()
    return str(folder)


def at(obs):
    obs = torch.tensor(obs)
    return Batch({"obs": obs, "policy_id": torch.zeros(len(obs), dtype=torch.long)})


@pytest.fixture(scope="module")
def marksman(tmp_path_factory):
    flags = {"lr": 0.01, "gamma": 0.5, "num_env_steps": 6000, "log_std_init": -1, "entropy_coef": 0}
    folder = run_in(tmp_path_factory.mktemp("aim") / "run", AIM, **flags, reward_scale=2)
    assert load_agent(folder).act([0, 0.5], deterministic=True)[0] == pytest.approx(0.5, abs=0.1)
    return folder


def test_after_a_rollback_weights_and_optimiser_are_exactly_as_before():
    flags = {"rollback_kl": 0.5, "curriculum": True, "milestones": True, "score_window": 1}
    trainer = trained_for(2, LADDER, **flags, curriculum_start=1)
    assert not trainer.was_rolled_back and trainer.setup.nominations
    trainer.algorithm.optimiser.scale_rates(1e4)
    before = copy.deepcopy(trainer.state_dict())
    trainer.update()
    after = trainer.state_dict()
    assert trainer.was_rolled_back and not trainer.setup.nominations
    for part in ("policy", "algorithm", "objectives", "window"):
        assert same(before[part], after[part]), part
    assert trainer.setup.logger.take()["optimiser/rollbacks"] == 1


def test_only_critics_learn_in_the_warm_up():
    trainer = trainer_for(SHORTCUT, critic_warmup_updates=2, costs=["cost/0"])
    critics = {"critic", "cost_critics"}
    assert [changed_parts(trainer) for _ in range(3)] == [critics, critics, critics | {"actor"}]


def test_a_reset_critic_is_new_and_the_actor_is_kept(marksman):
    old = saved(marksman)["policy"]
    for reset in (False, True):
        trainer = trainer_for(AIM, init_from=marksman, reset_critic=reset, costs=["cost"])
        new = trainer.policy.state_dict()
        changed = {name.split(".")[0] for name in old if not torch.equal(old[name], new[name])}
        assert changed == ({"critic"} if reset else set())


def test_a_loaded_normaliser_can_be_frozen(tmp_path):
    source = run_in(tmp_path / "run", AIM, normalize_obs=True, num_env_steps=1)
    for frozen in (False, True):
        flags = {"init_from": source, "normalize_obs": True, "freeze_obs_normalizer": frozen}
        mean = trained_for(1, AIM, **flags).policy.obs_moments.mean
        assert torch.equal(mean, saved(source)["policy"]["obs_moments.mean"]) == frozen


def test_the_level_moves_only_after_the_hold_and_falls_again():
    flags = {"curriculum_hold": 2, "curriculum_step": 0.25, "score_window": 10}
    trainer = trainer_for(LADDER, curriculum=True, env_kwargs={"reach": 0.3}, **flags)
    assert trainer.collector.env.observe().obs.eq(0).all()
    levels = []
    for _ in range(8):
        trainer.update()
        levels.append(trainer.setup.logger.take()["train/return"])
    assert levels == [0, 0, 0.25, 0.25, 0.5, 0.5, 0.25, 0.25]
    scores = online_test(trainer.trained(), OnlineSettings(repeats=2), trainer.task).scores
    assert scores["return"].overall.mean == 1


def test_a_resumed_curriculum_goes_on_and_milestones_wait_for_level_one(tmp_path):
    flags = {"curriculum": True, "curriculum_hold": 1, "curriculum_step": 0.25, "score_window": 10}
    run_in(tmp_path / "run", LADDER, **flags, milestones=True, num_env_steps=3 * 128)
    assert checkpoint_names(tmp_path / "run") == {"latest"}
    with Run.resume(tmp_path / "run", num_env_steps=6 * 128) as run:
        run.train()
    levels = [line["curriculum/level"] for line in read_metrics(tmp_path / "run")]
    assert levels == [0, 0.25, 0.5, 0.75, 1, 1]
    assert saved(tmp_path / "run/checkpoints/best_rew.pt")["step"] == 5 * 128


def test_milestones_keep_the_best_return_the_best_success_and_partial_skill(tmp_path):
    flags = {"milestones": True, "save_partial_ckpt": 4, "score_window": 128, "lr": 0.01}
    flags |= {"reward_terms": ["success"], "reward_weights": [2], "entropy_coef": 0}
    folder = tmp_path / "run"
    run_in(folder, SHORTCUT, **flags, num_env_steps=2560, milestone_success=0.7)
    log = read_metrics(folder)

    def step_of(name):
        return saved(folder / f"checkpoints/{name}.pt")["step"]

    def first_with(success):
        return next(line["step"] for line in log if line["train/success"] >= success)

    assert step_of("best_rew") == max(log, key=lambda line: line["train/return"])["step"]
    assert step_of("best_suc") == max(log, key=lambda line: line["train/success"])["step"]
    assert step_of("best_rew") < step_of("best_suc")
    assert [step_of(f"partial_{n}") for n in (1, 2, 3)] == [first_with(n / 4) for n in (1, 2, 3)]
    assert step_of("init") == first_with(0.7)


def test_costs_count_against_the_best_return():
    flags = {"milestones": True, "costs": ["cost"], "cost_penalties": [2], "score_window": 3}
    trainer = trained_for(1, control_name("Toll"), **flags, milestone_cost_price=10)
    assert trainer.setup.nominations == {"best_rew": -120}


def test_episodes_begun_at_another_level_stay_out_of_the_window():
    done = torch.tensor([[True, False], [True, False]])
    rollout = RolloutStorage({"done": done, "reward": done.float(), "valid": done | True})
    scores = EpisodeScores(2)
    assert [len(scores.count(rollout, MetricsLogger(), level)) for level in (0, 1, 1)] == [2, 1, 2]


def test_the_reward_normaliser_sees_what_is_paid_after_the_last_command():
    first, last = torch.tensor([[True], [False]]), torch.tensor([[False], [True]])
    rollout = RolloutStorage({"valid": first, "ends": last})
    assert discounted_so_far(rollout, 5.0 * last, 0.9, torch.zeros(1))[0].tolist() == [[0], [5]]


def test_a_run_that_only_rolls_back_says_so(capsys):
    trained_for(3, AIM, rollback_kl=1e-9)
    assert "nothing is being learned" in capsys.readouterr().err


def test_a_window_keeps_the_latest_episodes():
    window = EpisodeWindow(3)
    window.add(torch.tensor([[1.0], [2]]).numpy())
    assert window.means() is None and window.means(partial=True) == [1.5]
    window.add(torch.tensor([[3.0], [7]]).numpy())
    assert window.means() == [4]


def test_a_reward_terms_weight_moves_in_a_line():
    flags = {"reward_terms": ["cost"], "reward_weights": [1], "reward_weights_final": [-3]}
    trainer, paid = trainer_for(control_name("Toll"), **flags, reward_weight_steps=108), []
    for step in (0, 54, 108, 999):
        trainer.setup.step = step
        paid.append(trainer.collector.collect()["training_reward"].unique().item())
    assert paid == [2, -2, -6, -6] and trainer.setup.logger.take()["train/return"] == 0


def test_the_bounds_loss_by_hand():
    trainer = trainer_for(AIM, bounds_loss_coef=0.5)
    out = trainer.policy(at([[0.0, 0]] * 3))
    out.distribution = trainer.policy.distribution(torch.tensor([[0.9, 0], [-3, 0], [2, 0]]))
    assert trainer.setup.objectives["bounds"].loss(out).item() == pytest.approx(0.5 * 5 / 3)


def test_critic_only_entries_move_the_value_and_not_the_action():
    out = trainer_for(AIM, critic_only_obs=[1]).policy(at([[0.5, 0], [0.5, 9], [0, 0]]))
    action = out.distribution.mode()
    assert action[0] == action[1] != action[2] and out.value[0] != out.value[1]


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({}, {"layer_norm": True}),
        ({}, {"critic_act_func": "relu"}),
        ({"normalize_obs": True}, {"obs_clip": 0.5}),
    ],
    ids=str,
)
def test_a_setting_changes_the_values(base, change):
    trainers = [trained_for(1, AIM, **flags) for flags in (base, base | change)]
    assert not torch.equal(*(each.collector.collect()["value"] for each in trainers))


def test_each_network_can_be_clipped_apart():
    trainer = trainer_for(SHORTCUT, clip_each_network=True, max_grad_norm=1, costs=["cost/0"])
    policy = trainer.policy
    trainer.algorithm.optimiser.step(sum(p.sum() for p in policy.parameters()).reshape(1))
    for network in (policy.actor, *policy.critics):
        norm = torch.cat([p.grad.flatten() for p in network.parameters()]).norm()
        assert norm.item() == pytest.approx(1)


def test_a_student_of_another_shape_learns_its_teachers_actions_and_values(marksman, tmp_path):
    flags = {"hidden_dims": [24, 8], "lr": 0.005, "num_env_steps": 8000, "normalize_reward": True}
    flags |= {"num_mini_batch": 2}
    folder = run_in(tmp_path / "student", AIM, distil_from=marksman, **flags)
    teacher, student = load_agent(marksman), load_agent(f"{folder}/checkpoints/best_loss.pt")
    for obs in ([0, -0.5], [0.5, 0.5]):
        wanted = teacher.act(obs, deterministic=True)
        assert student.act(obs, deterministic=True) == pytest.approx(wanted, abs=0.1)
        assert student.value(obs) == pytest.approx(teacher.value(obs), abs=0.05)
    best = min(read_metrics(tmp_path / "student"), key=lambda line: line["loss/distillation"])
    assert student.trained.step == best["step"]


def test_the_distillation_loss_by_hand(marksman):
    trainer = trainer_for(AIM, distil_from=marksman, reward_scale=2)
    batch = at([[0.0, 0]] * 2)
    out, action = trainer.policy(batch), torch.zeros(2, 1)
    batch._fields |= {
        "action": action,
        "teacher_log_prob": out.distribution.log_prob(action) + torch.tensor([1, -3]),
        "teacher_value": (out.value + 4) / 2,
    }
    assert trainer.setup.objectives["distillation"].loss(out).item() == pytest.approx(2.5 + 4)


def test_a_student_resumes_without_its_teachers_file(marksman, tmp_path):
    teacher = tmp_path / "teacher.pt"
    shutil.copy(f"{marksman}/checkpoints/latest.pt", teacher)
    run_in(tmp_path / "student", AIM, distil_from=str(teacher), num_env_steps=128)
    teacher.unlink()
    with Run.resume(tmp_path / "student", num_env_steps=256) as run:
        run.train()
    assert Trained.load(tmp_path / "student").step == 256


def test_a_high_level_policy_finds_the_command_that_pays(marksman):
    flags = {"low_level_policy": marksman, "command_inputs": [1], "command_interval": 3}
    flags |= {"command_range": [-0.8, 0.2], "env_kwargs": {"secret": -0.6}, "entropy_coef": 0}
    trainer = trainer_for(AIM, **flags, lr=0.02, num_steps=32, log_std_init=-1)
    rollout = trainer.collector.collect()
    assert rollout["valid"][:8, 0].tolist() == [True, False, False, True] * 2
    for _ in range(15):
        trainer.update()
    settings = OnlineSettings(repeats=5, deterministic=True)
    result = online_test(trainer.trained(), settings)
    assert (
        result.scores["return"].overall.mean
        > -0.5
        > result.references["random"]["return"].overall.mean
    )


@pytest.mark.parametrize(("env_name", "mean", "deviation"), [(SHORTCUT, 1, 0.816), (AIM, 0, 0.577)])
def test_the_random_baseline_is_uniform_and_stays_so(env_name, mean, deviation):
    trainer = trainer_for(env_name, "random", num_steps=100)
    before = weights(trainer)
    trainer.update()
    actions = trainer.collector.collect()["action"].float()
    assert torch.equal(weights(trainer), before)
    assert (actions.mean(), actions.std()) == pytest.approx((mean, deviation), abs=0.06)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"curriculum": True}, "set_level"),
        ({"score_window": 5}, "--score-window has no effect"),
        ({"reset_critic": True}, "--init-from"),
        ({"freeze_obs_normalizer": True}, "--init-from"),
        ({"rollback_kl": 1, "num_epochs": 1, "num_mini_batch": 1}, "second epoch"),
        ({"critic_only_obs": [2]}, "0 to 1"),
        ({"critic_only_obs": [1], "share_actor_critic": True}, "--share-actor-critic"),
        ({"bounds_loss_coef": 1, "action_dist": "beta"}, "Gaussian"),
        ({"reward_terms": ["a"]}, "--reward-weights"),
        ({"command_interval": 3}, "--low-level-policy"),
        ({"low_level_policy": "nowhere"}, "nowhere"),
        ({"distil_from": "nowhere"}, "nowhere"),
        ({"distil_from": "a", "clip_param": 0.1}, "which --distil-from replaces"),
        ({"distil_from": "a", "critic_warmup_updates": 1}, "which --distil-from replaces"),
        ({"costs": ["a"], "cost_gammas": [1], "cost_limits": [3]}, "below 1"),
    ],
    ids=str,
)
def test_refusals(flags, message):
    with pytest.raises(UserError, match=message):
        trainer_for(AIM, **flags)
