import shutil

import numpy as np
import pytest

from experiments.cross_play.entrants import load_entrants
from experiments.cross_play.plan import CrossPlaySettings, plan_cross_play
from experiments.cross_play.results import proximity
from experiments.jobs import RunnerSettings
from learning import Run, configure, load_agent
from tests.commands.runs import contents
from tests.experiments.commands import RECIPE, run, table

PROXIMITY = ("--repeats 400 --proximity --best-response-recipe", RECIPE)


def convention(folder):
    return int(load_agent(folder).act(0, deterministic=True))


def test_proximity_is_the_share_of_the_best_responses_gain():
    found = proximity(np.array([[3.0, -4, 1]]), np.array([1, -2, 5]), np.array([9, 2, 5]))
    np.testing.assert_equal(found, [[0.25, -0.5, np.nan]])


def test_a_convention_suits_one_held_out_peer_and_is_worse_than_chance_with_the_rest(
    population, tmp_path
):
    assert run("cross-play", population, "--run-dir", tmp_path, *PROXIMITY) == 0
    rows = table(tmp_path / "cross_play.csv")
    assert len(rows) == 9
    for row in rows:
        is_met = row["peer"] == f"keeps {convention(population / 'runs' / row['agent'])}"
        found = [float(row[name]) for name in ("success", "random", "best_response", "proximity")]
        assert found == pytest.approx([int(is_met), 1 / 3, 1, 1 if is_met else -0.5], abs=0.15)
    (mean,) = (
        row
        for row in table(tmp_path / "summary.csv")
        if (row["measure"], row["statistic"]) == ("success", "mean")
    )
    assert (mean["method"], mean["runs"]) == ("self-play", "3")
    assert float(mean["value"]) == pytest.approx(np.mean([float(row["success"]) for row in rows]))


@pytest.mark.usefixtures("without_pages")
def test_best_responses_serve_again_for_other_agents_and_a_moved_renamed_peer(population, tmp_path):
    out, partner = tmp_path / "out", population / "runs/seed301"
    pool = ("--run-dir", out, *PROXIMITY, "--pool-file")
    assert run("cross-play", partner, *pool, population / "pool.yaml") == 0
    (row,) = table(out / "cross_play.csv")
    assert row["peer"] == "seed301 final"
    assert float(row["proximity"]) == pytest.approx(1, abs=0.15)

    def logs():
        return {k: v for k, v in contents(out / "best_responses").items() if k.name == "log.txt"}

    before = logs()
    shutil.copy(population / "peers/seed301-final.pt", tmp_path / "copy.pt")
    (other := tmp_path / "pool.yaml").write_text(
        "train: [{checkpoint: copy.pt, name: =twin, weight: 2}]\neval: [random]"
    )
    assert run("cross-play", population / "runs/seed101", *pool, other, "--pool train") == 0
    (again,) = table(out / "cross_play.csv")
    assert (again["peer"], again["best_response"]) == ("'=twin", row["best_response"])
    assert logs() == before and len(before) == 1


def untrained(folder, env_name, recipe=None, **flags):
    small = {"num_processes": 18, "num_steps": 4, "num_mini_batch": 1, "threads": 1}
    with Run.start(configure(env_name, recipe, **small, **flags), folder):
        return folder


def test_a_best_response_trains_against_one_peer_in_the_agents_kitchen(tmp_path):
    agent = untrained(tmp_path / "agent", "Overcooked", algo="ppo", fully_observed=True,
                      joint_training=True, history_size=3)  # fmt: skip
    flags = {"best_response_steps": "5k", "best_response_seed": 7, "pool": "validation"}
    settings = CrossPlaySettings.read({"proximity": True, **flags})
    plan = plan_cross_play([agent], settings, tmp_path, RunnerSettings(), ())
    wanted = {"fully_observed": True, "num_env_steps": 5000, "seed": 7}
    wanted |= {"opponent_id": 8, "opponent_pool": "validation"}
    assert plan.best_responses[-1].settings.items() >= wanted.items()
    assert {job.test["episodes"] for job in plan.jobs} == {3}


def test_runs_keep_their_names_within_a_folder_called_checkpoints(tmp_path):
    agent = untrained(tmp_path / "checkpoints" / "mine", "KuhnPoker", "generalist")
    sources = [agent], [agent / "checkpoints/latest.pt"]
    assert [load_entrants(each)[0].name for each in sources] == ["mine", "mine (latest)"]


def test_agents_that_cannot_be_compared_are_refused(population, tmp_path, refusal):
    kuhn = {"env_name": "KuhnPoker", "algo": "ppo", "train_pool_size": 2}
    joint = untrained(tmp_path / "joint", **kuhn, joint_training=True)
    other = untrained(tmp_path / "other", **kuhn, joint_training=True, pool_seed=2)
    assert "differ in --env-name" in refusal("cross-play", population, joint)
    assert "name the peers with --pool-file" in refusal("cross-play", joint, other)
    assert "must be told" in refusal("cross-play", untrained(tmp_path / "each", **kuhn))
    assert "given twice" in refusal("cross-play", joint, joint / "checkpoints/latest.pt")
    assert "cannot play a peer's seat" in refusal(
        "cross-play", joint, "--pool-file", population / "pool.yaml"
    )
    assert "without --proximity" in refusal("cross-play", joint, "--best-response-steps 5")


def test_a_best_response_within_the_noise_of_random_play_gives_no_proximity(population, tmp_path):
    words = "--repeats 10 --proximity --best-response-steps 1 --best-response-recipe", RECIPE
    assert run("cross-play", population, "--run-dir", tmp_path, *words) == 0
    assert {row["proximity"] for row in table(tmp_path / "cross_play.csv")} == {""}
