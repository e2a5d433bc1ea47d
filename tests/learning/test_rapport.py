"""The rapport method: its teachers, their imitation, its bonus and its strangers."""

import math

import numpy as np
import pytest
import torch

from benchmarks.small_games import catch, corridor, passwords
from environment import UserError
from evaluation import OnlineSettings, online_test
from learning import Trainer, configure
from learning.algo.reward_shapers import ROLLOUTS, BonusWatch
from learning.files import checkpoint
from learning.teachers.exam import INFORMED, MISINFORMED, UNTRAINED, Exam, Marks
from learning.teachers.roster import Roster
from tests.commands.runs import same
from tests.tiny_games import LATENT, trainer_for

SMALL = {"hidden_dims": [32], "pre_hidden_dims": [32], "post_hidden_dims": [], "latent_dim": 16}
TINY = {**SMALL, "num_processes": 6, "num_steps": 10, "num_mini_batch": 2, "num_env_steps": 1200}


def finish(trainer):
    while trainer.step < trainer.config.to_dict()["num_env_steps"]:
        trainer.update()
    return trainer


def with_teachers(env_name="Guess", **flags):
    sizes = {"num_processes": 60, "num_steps": 10, "num_mini_batch": 2, "num_env_steps": 40_000}
    flags = SMALL | sizes | {"teacher_steps": 24_000, "max_teachers": 1, "lr": 0.02} | flags
    trainer = trainer_for(env_name, "rapport", **flags)
    while trainer.trains_teachers:
        trainer.update()
    return trainer


def marks(untrained, informed, misinformed, noise=0.0):
    """Four episodes of each kind for each peer, or none where the mean is None."""
    sums = np.zeros((3, 3, len(informed)))
    for kind, means in ((UNTRAINED, untrained), (INFORMED, informed), (MISINFORMED, misinformed)):
        for peer, mean in enumerate(means):
            if mean is not None:
                returns = mean + noise * np.array([-1, -1, 1, 1])
                sums[:, kind, peer] = [(returns**power).sum() for power in range(3)]
    return Marks(sums)


def test_the_default_fetches_a_clue_once_even_for_a_tiny_reward():
    payout = 0.01
    flags = {"num_env_steps": 500_000, "num_steps": 40, "num_mini_batch": 4, "lr": 0.006}
    flags |= {"policy_cls_warmup_steps": "10%"}
    trainer = finish(trainer_for("Corridor", "default", payout=payout, **SMALL, **flags))
    settings = OnlineSettings(repeats=20, references=False)
    score = online_test(trainer.trained(), settings).scores["return"].overall.mean / payout
    blind = 1 / corridor.DOORS - corridor.STEP_COST
    assert score > blind + 0.85 * (corridor.best_return(5) - blind)


def test_the_small_games_best_scores_are_those_worked_out_by_hand():
    assert corridor.best_return(5) == pytest.approx((0.45 + 4 * 0.95) / 5)
    assert catch.best_return(1) == pytest.approx(-(0.5**2 + 2 * 0.2**2), abs=0.003)
    # A right first guess settles one sign and halves the others. A wrong one halves them all.
    assert passwords.best_return(1) == pytest.approx(1 / 3 + 1 / 3 * 2 / 3 + 2 / 3 * 1 / 2)


def test_a_fresh_teacher_is_kept_only_for_the_peers_that_it_serves_better():
    roster = Roster(4)
    roster.add("first", marks([0, 0, 0, 100], [10, 8, 2, 103], [4, 4, 2, 103]), None)
    assert roster.teacher_of.tolist() == [0, 0, -1, -1] and roster.next_peers.tolist() == [2, 3]
    assert roster.value_of_knowing == 5 and roster.reliance == pytest.approx(5 / 9)
    assert [roster.headroom(each) for each in (0, 6, 12)] == pytest.approx([1, 1 / 3, 0])
    roster.add("second", marks([None] * 4, [None, None, 9, 101], [None] * 4), None)
    assert roster.teacher_of.tolist() == [0, 0, 1, -1]
    assert roster.value_of_knowing == pytest.approx((6 + 4 + 7) / 3)


def test_a_served_peer_keeps_its_teacher_when_another_gains_far_more():
    roster = Roster(2)
    roster.add("first", marks([0, 0], [10, 0], [0, 0]), None)
    roster.add("second", marks([None] * 2, [None, 100], [None] * 2), None)
    assert roster.teacher_of.tolist() == [0, 1]


def test_a_peer_is_marked_and_advised_under_its_best_alias(monkeypatch):
    monkeypatch.setattr(Roster, "next_peers", np.array([2]))
    trainer = with_teachers(teacher_steps=1200)
    task, teachers = trainer.task, trainer.setup.teachers
    # Three aliases of peer 2, whose secret is 2: each guesses its own number.
    env = task.make(task.pools.train, 30, matchmaker=lambda rows, *_: 0 * rows + 2)
    exam = Exam(env, 3000, np.array([2, 2, 2]))
    for _ in range(100):
        exam.step(exam.observe().peer_id[:, None])
    found, aliases = exam.results()
    assert found.mean[INFORMED].tolist() == [0, 0, 1] and aliases[2] == 2

    told, teachers.teacher_of[:], teachers.aliases = [], 0, [np.array([2, 0, 1])]
    encoder = teachers.policies[0].encoder
    forward = encoder.forward
    monkeypatch.setattr(encoder, "forward", lambda b: told.append(b["peer_id"]) or forward(b))
    ids = torch.arange(3)
    teachers.advise({"obs": torch.zeros(3, 4), "peer_id": ids, "policy_id": ids}, ids[:, None])
    assert told[0].tolist() == [2, 0, 1]


def test_luck_alone_does_not_call_for_another_teacher():
    roster = Roster(2)
    roster.add("first", marks([0, 0], [10, 2], [0, 0], noise=3), None)
    assert not len(roster.next_peers)


def test_a_teacher_that_ignores_who_the_peer_is_gets_one_successor():
    roster = Roster(2)
    for expected in ([0, 1], []):
        roster.add("a teacher", marks([0, 0], [5, 5], [5, 5]), None)
        assert roster.next_peers.tolist() == expected


def test_the_exam_measures_what_knowing_the_peer_is_worth():
    trainer = with_teachers()
    teachers = trainer.setup.teachers
    assert teachers.value_of_knowing == pytest.approx(2 / 3, abs=0.06)
    assert teachers.reliance > 0.85 and teachers.teacher_of.tolist() == [0, 0, 0]
    assert (trainer.step, trainer.setup.step, trainer.setup.total_steps) == (24_000, 0, 16_000)
    assert trainer.trained().is_warming_up


def test_later_teachers_meet_only_the_unserved_and_unused_steps_go_to_the_student(monkeypatch):
    verdicts, met = iter([[0, -1, -1], [0, 1, 1]]), []

    def add(roster, policy, found, aliases):
        roster.policies.append(policy)
        roster.marks.append(found)
        roster.teacher_of = np.array(next(verdicts))
        met.append((found.count.sum(0) > 0).tolist())

    monkeypatch.setattr(Roster, "add", add)
    trainer = with_teachers(teacher_steps=3600, max_teachers=3)
    assert met == [[True] * 3, [False, True, True]]
    assert (trainer.step, trainer.last_step) == (2400, 40_200)
    first, second = (policy.config.to_dict() for policy in trainer.setup.teachers.policies)
    assert (first["identity_scale"], second["identity_scale"]) == (1, 2.5 * math.sqrt(4))


@pytest.mark.parametrize("gated", [True, False])
def test_the_student_imitates_its_peers_teacher_as_far_as_it_knows_the_peer(gated):
    trainer = with_teachers(imitation_gate=gated, policy_cls_warmup_steps=0)
    for _ in range(2):
        trainer.update()
    imitation, rollout = trainer.setup.objectives["imitation"], trainer.collector.collect()
    with torch.no_grad():
        imitation.prepare(rollout)
    assert (rollout["teacher_action"][..., 0] == rollout["peer_id"]).float().mean() > 0.99
    with torch.no_grad():
        (log_probs,) = trainer.trained().classifier(rollout["latent"].flatten(0, 1))
    true = log_probs.gather(1, rollout["peer_id"].view(-1, 1)).view(10, -1)
    doubt = (-true / math.log(3)).clamp_max(1)
    is_later = (torch.arange(10) % 5 > 0)[:, None]
    gate = is_later * (1 - trainer.setup.teachers.reliance * doubt) ** 2
    torch.testing.assert_close(rollout["imitation_gate"], gate if gated else torch.ones_like(gate))


def test_where_no_teacher_is_imitated_the_student_is_held_to_how_it_acted():
    trainer = with_teachers(teacher_steps=1200)
    rollout = trainer.collector.collect()
    rollout["imitation_gate"] = (torch.arange(10) % 5 > 0)[:, None].expand(rollout.shape).float()
    rollout["log_prob"] = rollout["log_prob"] + math.log(2)
    drift = trainer.setup.objectives["imitation"]._drift(trainer.policy(rollout.whole()))
    assert drift.item() == pytest.approx((0.5 - 1 + math.log(2)) / 5, abs=0.01)


def test_imitation_fades_with_time_and_stops_once_the_student_has_caught_up():
    trainer = with_teachers(imitation_coef=2, imitation_decay_steps="50%")
    setup, imitation = trainer.setup, trainer.setup.objectives["imitation"]
    setup.step = 2000
    assert imitation._present_weight() == 1.5
    setup.window.add(np.array([[1.0, 1, 1]]))
    assert imitation._present_weight() == 0


@pytest.mark.parametrize("teachers", [True, False])
def test_the_bonus_is_paid_in_the_games_own_units(teachers):
    trainer = with_teachers(**{} if teachers else {"teacher_steps": 0, "max_teachers": 3})
    trainer.update()
    setup, bonus = trainer.setup, trainer.setup.objectives["identification"]
    rollout = trainer.collector.collect()
    setup.logger.take()
    with torch.no_grad():
        each = bonus.reward(rollout, torch.zeros(rollout.shape))
    paid = each.mean()
    assert not each[torch.arange(10) % 5 > 0].any()
    unit = setup.teachers.value_of_knowing if teachers else setup.window.episodes[:, 0].std()
    fading = 1 - setup.step / (0.4 * setup.total_steps)
    assert paid > 0
    assert paid == pytest.approx(30 * fading * unit * setup.logger.take()["reward/identification"])


@pytest.mark.parametrize(("weight", "share"), [(0, 0), (1, 1 / 4), (9, 3 / 4)])
def test_strangers_take_their_share_of_the_periods(weight, share):
    flags = TINY | {"teacher_steps": 0, "num_processes": 900, "stranger_weight": weight}
    peers = trainer_for("Guess", "rapport", **flags).collector.collect()["peer_id"].view(2, 5, -1)
    is_usual = (peers == torch.arange(900) % 3).all(1)
    assert 1 - is_usual.float().mean() == pytest.approx(share, abs=0.035)


@pytest.mark.parametrize("updates", [2, 3, 5, 6, 9, 12])
def test_a_resume_is_exact_at_every_stage(updates, monkeypatch, tmp_path):
    monkeypatch.setattr(Roster, "next_peers", np.arange(6))
    first = trainer_for("Corridor", "rapport", **TINY)
    for _ in range(updates):
        first.update()
    (tmp_path / "a.pt").write_bytes(checkpoint.serialise(first.state_dict()))
    expected = finish(first).state_dict()
    assert len(expected["teachers"]["finished"]) == 3 and expected["step"] == 1200
    resumed = finish(Trainer(first.config, checkpoint.read(tmp_path / "a.pt"))).state_dict()
    for part in ("policy", "teachers", "objectives", "algorithm", "collector", "random", "step"):
        assert same(expected[part], resumed[part]), part


def test_a_teacher_of_continuous_actions_advises_its_peers_spot():
    trainer = with_teachers("Catch", lr=0.005, num_mini_batch=8)
    rollout = trainer.collector.collect()
    with torch.no_grad():
        trainer.setup.objectives["imitation"].prepare(rollout)
    aim = (rollout["teacher_action"] - rollout["plain_obs"][..., :2]).mean(0).view(-1, 8, 2)
    assert aim.mean(0).numpy() == pytest.approx(catch.SPOTS, abs=0.25)
    assert trainer.setup.teachers.value_of_knowing == pytest.approx(2 * 0.5**2, abs=0.1)


@pytest.mark.parametrize("handover", [True, False])
def test_the_student_starts_with_the_first_teachers_layers_and_new_heads(handover):
    trainer = with_teachers(teacher_handover=handover, teacher_steps=6000)
    teacher, student = trainer.setup.teachers.policies[0], trainer.policy
    old, new = teacher.actor.body.layers[0], student.actor.body.layers[0]
    assert torch.equal(old.weight, new.weight) == handover
    assert torch.allclose(old.bias + old.latent_weight.mean(1), new.bias) == handover
    assert torch.equal(teacher.obs_moments.mean, student.obs_moments.mean) == handover
    assert student.actor.heads["action"].weight.abs().max() < 0.01


@pytest.mark.parametrize(("misinformed", "is_taken"), [(0.8, True), (0.95, False)])
def test_the_student_takes_nothing_from_teachers_that_hardly_need_the_peer(
    misinformed, is_taken, monkeypatch, capsys
):
    found = marks([0] * 3, [1] * 3, [misinformed] * 3)
    monkeypatch.setattr(Exam, "results", lambda exam: (found, np.arange(3)))
    trainer = with_teachers(teacher_steps=1200)
    setup = trainer.setup
    layers = [each.actor.body.layers[0] for each in (setup.teachers.policies[0], trainer.policy)]
    assert torch.equal(layers[0].weight, layers[1].weight) == is_taken
    assert setup.objectives["imitation"]._present_weight() == is_taken
    assert setup.objectives["identification"]._unit() == pytest.approx(0.2 * is_taken)
    assert ("learns without them" in capsys.readouterr().err) != is_taken


def test_no_third_teacher_follows_one_that_ends_far_below_the_first():
    for second, expected in (([None, 3], [1]), ([None, 1], [])):
        roster = Roster(2)
        roster.add("first", marks([0, 0], [10, 4], [0, 0]), None)
        roster.add("second", marks([None] * 2, second, [None] * 2), None)
        assert roster.next_peers.tolist() == expected


def test_z_has_length_one_and_the_tokens_reward_is_standardised():
    tokens = []
    for payout in (0.1, 100):
        trainer = trainer_for("Corridor", "rapport", payout=payout, teacher_steps=0, **TINY)
        trainer.update()
        trainer.collector.collect()
        trainer.collector.refresh()
        rollout = trainer.collector.collect()
        tokens.append(rollout.history.state_dict()["tokens"][-20:])
        assert rollout["latent"].norm(dim=-1).max() == pytest.approx(1, abs=0.01)
    torch.testing.assert_close(*tokens, atol=0.01, rtol=0.01)


def test_a_bonus_that_long_outweighs_the_reward_is_reported_once(capsys):
    watch, small, large = BonusWatch("--a-flag"), torch.full((2, 2), -0.1), torch.ones(2, 2)
    for bonus, reward in [*[(large, small)] * (ROLLOUTS - 1), (small, large)] * 2:
        watch.compare(bonus, reward)
    assert not capsys.readouterr().err
    for _ in range(2 * ROLLOUTS):
        watch.compare(large, small)
    assert capsys.readouterr().err.count("--a-flag has outweighed the game's reward") == 1


@pytest.mark.parametrize(("flags", "warns"), [({}, False), ({"policy_cls_reward_coef": 1e3}, True)])
def test_the_shared_pace_keeps_its_bonus_below_the_games_reward(flags, warns, capsys):
    sizes = TINY | {"num_processes": 30, "num_steps": 30, "num_env_steps": 36_000}
    finish(trainer_for("Corridor", "pace", payout=0.01, **sizes, **flags))
    assert ("outweighed" in capsys.readouterr().err) == warns


def test_on_a_users_game_every_method_has_the_same_period_and_budget():
    names = ("default", "rapport", "pace", "generalist", "liamx", "lili", "lilix", "no_history")
    runs = {name: configure("Guess", name).to_dict() for name in names}
    assert {(run["history_size"], run["num_env_steps"]) for run in runs.values()} == {(5, 4e6)}
    assert runs["default"] == runs["rapport"] and runs["lili"]["last_episode_only"]
    assert not any(runs["no_history"][name] for name in ("latent_training", "recurrent_policy"))


def test_overcookeds_default_reads_none_of_the_games_aids():
    trainer = trainer_for("Overcooked", "default")
    assert set(trainer.setup.objectives) == {
        *("classification", "identification", "strangers", "imitation")
    }
    assert trainer.config.to_dict()["peer_labels"] == "identity"


@pytest.mark.parametrize(
    "flags",
    [
        {"advice_decay_steps": "1M"},
        {"desire_ramp_steps": 100},
        {"init_from": None},
        {"pretrained_encoder_dir": None},
    ],
)
def test_flags_that_need_the_former_default_get_it(flags, capsys, tmp_path):
    for name in {"init_from", "pretrained_encoder_dir"} & set(flags):
        flags = {name: str(tmp_path / "advised.pt")}
        trainer_for("Overcooked", "advised").trained().save(flags[name])
    trainer = trainer_for("Overcooked", "default", **flags)
    assert "advice" in trainer.setup.objectives and not trainer.trains_teachers
    assert "--recipe advised is used" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"teacher_steps": "100%"}, "leaves none"),
        ({"teacher_steps": "120%"}, "at most 100%"),
        ({"teacher_steps": "half"}, "--teacher-steps"),
        ({"teacher_steps": 0, "max_teachers": 2}, "no effect without --teacher-steps"),
        ({"opponent_id": 0, "stranger_weight": 2}, "several training peers"),
    ],
)
def test_settings_that_cannot_work_are_refused(flags, message):
    with pytest.raises(UserError, match=message):
        configure("Guess", "rapport", **flags)


@pytest.mark.parametrize(("counted", "share"), [(False, 0), (True, 0.5)])
def test_the_normaliser_can_count_what_only_the_end_shows(counted, share):
    flags = {"joint_training": True, "normalize_obs": True, "normalize_final_obs": counted}
    trainer = trainer_for("Guess", **flags)
    trainer.update()
    assert trainer.policy.obs_moments.mean[1:].sum() == pytest.approx(share, abs=1e-4)


def test_the_papers_first_weights():
    def deviations(weight_init):
        trainer = trainer_for("Overcooked", "paper", weight_init=weight_init)
        policy, classifier = trainer.policy, trainer.trained().classifier
        layers = classifier.head, policy.critic.heads["value"], policy.encoder.post.layers[-1]
        return [layer.weight.std().item() for layer in layers]

    assert deviations("paper") == pytest.approx([0.051, 0.051, 0.125], rel=0.12)
    assert deviations("orthogonal") == pytest.approx([0.009, 0.089, 0.088], rel=0.12)


def test_a_run_from_the_former_default_of_a_users_game_can_be_built_on(tmp_path, capsys):
    old = {"hidden_dims": [64, 64], "has_rew_done": True, "deterministic_latent": True}
    old |= {"pre_hidden_dims": [64, 64], "post_hidden_dims": [64], "latent_dim": 64}
    trained = trainer_for("Guess", **LATENT | old, normalize_reward=True).trained()
    trained.save(tmp_path / "old.pt")
    trainer = trainer_for("Guess", "default", init_from=str(tmp_path / "old.pt"))
    assert same(trainer.policy.state_dict(), trained.policy.state_dict())
    assert "former_default" in capsys.readouterr().err
