import shutil

import pytest

from environment.pools.pool_files import PoolFile
from experiments.jobs import Job, RunnerSettings
from experiments.population import PopulationSettings, choose_stages, plan_population
from learning import Trained
from learning.checkpoints.run_folder import read_metrics
from tests.commands.runs import contents, same_weights, saved
from tests.experiments.commands import RECIPE, run
from tests.experiments.conftest import POPULATION

STAGES = ("early", "middle", "final")


def test_the_peers_are_stages_of_runs_whose_seeds_no_two_pools_share(population):
    pool = PoolFile.load(population / "pool.yaml")
    train = [saved(peer.checkpoint) for (peer,) in pool.train]
    assert [state["config"]["seed"] for state in train] == [101] * 3 + [102] * 3
    assert [peer.kind for (peer,) in pool.train] == [*STAGES] * 2
    assert [saved(peer.checkpoint)["config"]["seed"] for (peer,) in pool.eval] == [301]

    folder = population / "runs/seed101"
    success = {line["step"]: line["train/success"] for line in read_metrics(folder)}
    firsts = [min(step for step in success if success[step] >= n / 3 - 1e-6) for n in (1, 2)]
    assert [state["step"] for state in train[:3]] == [*firsts, 1920] and success[1920] > 0.9
    assert same_weights(pool.train[2][0].checkpoint, folder) and "algorithm" not in train[2]


def test_without_success_the_stages_are_thirds_of_the_steps(population, tmp_path):
    folder = shutil.copytree(population / "runs/seed101", tmp_path / "run")
    (folder / "checkpoints/partial_2.pt").unlink()
    job = Job("", folder, {"save_partial_ckpt": 3}, {}, ())
    assert [saved(file)["step"] for file in choose_stages(job).values()] == [672, 1344, 1920]
    (folder / "checkpoints/step_1344.pt").unlink()
    assert list(choose_stages(job)) == ["early", "final"]


def test_a_moved_population_is_kept_as_it_is_and_needs_no_runs(population, tmp_path):
    moved = shutil.copytree(population, tmp_path / "moved")
    before = contents(moved)
    assert run(POPULATION, RECIPE, "--run-dir", moved) == 0
    assert contents(moved) == before
    other_stages = "--stages final --held-out-stages early"
    assert run(POPULATION, RECIPE, "--run-dir", moved, other_stages) == 0
    shutil.rmtree(moved / "runs")
    peers = PoolFile.load(moved / "pool.yaml").peers
    assert [peer.name for peer in peers] == ["seed101 final", "seed102 final", "seed301 early"]
    for peer in peers:
        assert peer.checkpoint.startswith(str(moved)) and Trained.load(peer.checkpoint, 1).whole


def test_every_seed_trains_with_every_desire(tmp_path):
    population = PopulationSettings(train_seeds=(1,), eval_seeds=(2,), desires=(23, 30))
    flags = {"env_name": "Overcooked"}
    members = plan_population(population, "self_play", tmp_path, RunnerSettings(), (), flags)
    names = ("seed", "desire_id", "multi_agent")
    assert [(each.pool, *map(each.job.settings.get, names)) for each in members] == [
        (pool, seed, desire, 2)
        for pool, seed in (("train", 1), ("validation", 201), ("eval", 2))
        for desire in (23, 30)
    ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--env-name Meet --train-seeds 1 2 --eval-seeds 2", "seed 2 is given twice"),
        ("--env-name Meet --seed 3", "--train-seeds"),
        ("--env-name Meet --desires 3", "does not apply"),
        ("--env-name Meet --multi-agent 1", "self-play"),
        ("--env-name Meet --num-policies 2", "one policy from each run"),
        ("--env-name Overcooked --desire-id 3", "--desires in place of --desire-id"),
        ("--env-name Meet --stages late", "'early', 'middle' or 'final'"),
        ("--env-name Overcooked --desires 23 1", "allows no dish"),
        ("--env-name CartPole-v1", "no seats for peers"),
        ("", "--env-name is needed"),
    ],
)
def test_a_mistake_is_found_before_any_run(flags, cause, refusal):
    assert cause in refusal("population", flags)
