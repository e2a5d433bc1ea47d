import json

import numpy as np
import pytest
import torch

from environment.pools.pool_files import PoolFile
from experiments.jobs import RunnerSettings
from experiments.population import PopulationSettings
from experiments.population.diversity import CrossPlay
from experiments.population.members import alone, half_way, most_different
from experiments.population.plan import MethodSettings, plan_makers
from learning import Trained
from tests.commands.runs import contents, saved
from tests.experiments.commands import run, table
from tests.experiments.conventions import RECIPE, conventions_found, place_of
from tests.tiny_games import trained_for, weights

QUICK = (
    "population --env-name Conventions --validation-seeds --members 2 --lr 0.1 --num-env-steps 2560"
)


@pytest.mark.parametrize(
    ("method", "places"), [("fcp", [0, 0, 0]), ("brdiv", [0, 1, 2]), ("comedi", [0, 1, 2])]
)
def test_makers_find_every_convention_and_self_play_only_the_best(method, places, tmp_path):
    assert sorted(conventions_found(method, 1, tmp_path)) == places


def test_a_maker_for_shared_rewards_warns_once_in_a_zero_sum_game(tmp_path, capsys):
    words = "population --method brdiv --validation-seeds --members 2 --num-env-steps 2560"
    for game, warnings in (("KuhnPoker", 1), ("Conventions", 0)):
        assert run(words, "--env-name", game, "--recipe", RECIPE, "--run-dir", tmp_path / game) == 0
        assert capsys.readouterr().err.count("share a reward") == warnings


def test_comedi_adds_members_in_turn_and_writes_a_pool_with_its_diversity(tmp_path, capsys):
    words = (
        QUICK,
        "--method comedi --normalize-obs --save-interval 1M --run-dir",
        tmp_path,
        "--recipe",
        RECIPE,
    )
    assert run(*words, "--dry-run") == 0
    assert "comedi seed301 member1  2,560 steps" in capsys.readouterr().out
    assert run(*words) == 0
    pool = PoolFile.load(tmp_path / "pool.yaml")
    assert [peer.name for peer in pool.peers] == [
        f"comedi seed{seed} member{member} final" for seed in (101, 301) for member in (0, 1)
    ]
    first, second = (Trained.load(peer.checkpoint) for (peer,) in pool.train)
    assert (place_of(first, 0), place_of(second, 0)) == (0, 1)
    assert place_of(Trained.load(tmp_path / "runs/comedi-seed101-member1"), None) == 1
    kept = Trained.load(tmp_path / "runs/comedi-seed101-member1", member=0).policy.state_dict()
    for name, weight in first.policy.state_dict().items():
        assert name.startswith("critic") or torch.equal(weight, kept[name])

    rows = [[float(x) for x in [*row.values()][1:]] for row in table(tmp_path / "cross_play.csv")]
    assert np.array(rows) == pytest.approx(np.array([[1, 0], [0, 0.8], [1 / 3, 0.8 / 3]]), abs=0.08)
    diversity = json.loads((tmp_path / "diversity.json").read_text())
    assert diversity["conventions"] == pytest.approx(2, abs=0.05)
    before = contents(tmp_path)
    assert run(*words) == 0 and contents(tmp_path) == before


def test_hsp_keeps_the_peers_that_differ_at_each_stage(tmp_path):
    hsp = "--method hsp --events went_2:0:5 --stages early middle final --save-interval 2048"
    assert run(QUICK, hsp, "--run-dir", tmp_path, "--recipe", RECIPE) == 0
    peers = [peer for (peer,) in PoolFile.load(tmp_path / "pool.yaml").train]
    assert [peer.kind for peer in peers] == ["early", "middle", "final"] * 2
    early, middle, final = (saved(peer.checkpoint)["step"] for peer in peers[:3])
    assert early == 4 * 256 < middle < final == 4 * 2560
    assert {place_of(Trained.load(peer.checkpoint), 0) for peer in peers[2::3]} == {0, 2}


def test_a_member_alone_has_its_own_weights_in_every_seat():
    flags = {"maker": "brdiv", "multi_agent": 2, "num_policies": 3, "separate_model": True}
    whole = trained_for(1, "Ragged", **flags, critic_sees_partners=True, normalize_obs=True)
    whole = whole.trained().whole
    for seat in (0, 1):
        assert torch.equal(weights(alone(whole, 2).seated(seat)), weights(whole.seated(seat, 2)))


@pytest.mark.parametrize(
    ("game", "method", "expected"),
    [
        # Four members, each with the recipe's 1.5M steps, 128 environments and schedules.
        ("Overcooked", "mep", {"num_env_steps": 6e6, "num_processes": 512, "lr_decay_steps": 8e6}),
        ("OvercookedAI", "hsp", {"num_policies": 8, "normalize_obs": True, "separate_model": True}),
        ("Hanabi", "comedi", {"num_env_steps": 32e6, "share_actor_critic": False}),
        ("MPE", "brdiv", {"multi_agent": 4, "critic_sees_partners": True}),
    ],
)
def test_a_games_own_recipe_is_fitted_to_the_method(game, method, expected, tmp_path):
    population = PopulationSettings(train_seeds=(1,), validation_seeds=(), eval_seeds=(2,))
    making, flags = MethodSettings(method=method, held_out_members=2), {"env_name": game}
    rounds = plan_makers(making, population, "self_play", tmp_path, RunnerSettings(), (), flags)
    assert {name: rounds[-1][0].job.settings[name] for name in expected} == expected
    assert sum(run.keeps for runs in rounds for run in runs if run.pool == "eval") == 2


def test_conventions_by_hand():
    def count(returns, beats=(True, True, True)):
        return CrossPlay(
            [*"abc"], np.array(returns), np.array([2, 2, 0]), np.array(beats)
        ).conventions

    assert count([[10, 6, 0], [10, 6, 0], [1, 2, 4]]) == 2
    assert count([[10, 6, 4]] * 3) == pytest.approx(1)
    # a and b are half alike: (6 − 2) / (10 − 2) and (4 − 2) / (6 − 2).
    assert count([[10, 4, 0], [6, 6, 0], [0, 0, 4]]) == pytest.approx(2 / 1.5 + 1)
    assert count([[10, 0, 0], [0, 6, 0], [0, 0, 0]], (True, True, False)) == 2
    assert count(np.zeros((3, 3)), (False,) * 3) == 0


def test_the_most_different_peers_by_hand():
    # Scaled, these are (0, 0), (0.1, 0), (1, 0), (0.2, 1) and (0.5, 0).
    counts = np.array([[0, 0], [10, 0], [100, 0], [20, 1], [50, 0]])
    assert [most_different(counts, keeps) for keeps in (2, 3)] == [[2, 3], [0, 2, 3]]
    assert most_different(np.zeros((3, 2)), 3) == [0, 1, 2]


def test_the_middle_stage_is_at_half_of_the_rise():
    assert half_way(np.array([np.nan, 0, 30, 90, 160, 200])) == 3
    assert half_way(np.array([-100, -90, -58, -30, -20])) == 2
    assert half_way(np.full(3, np.nan)) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--method trajedi", "'fcp', 'mep'"),
        ("--members 3", "without --method"),
        ("--method mep --members 1", "--members"),
        ("--method mep --candidates 3", "--method hsp"),
        ("--method mep --num-policies 3", "--members in place of --num-policies"),
        ("--maker mep", "--method in place of --maker"),
        ("--method fcp --cross-play-weight 2", "brdiv or comedi"),
        ("--method fcp --algo random", "an algorithm that learns"),
        ("--method hsp", "Name some of its signals"),
        ("--method comedi --init-from kuhn", "--init-from"),
    ],
)
def test_a_mistake_is_found_before_any_run(flags, cause, refusal):
    assert cause in refusal("population --env-name Meet", flags)
