"""A command counts only the runs that it asked for."""

import shutil

import gymnasium
import numpy as np
import pytest

import train
from experiments.jobs import Job, RunnerSettings
from experiments.jobs.progress import Progress
from experiments.records import read_record
from tests.commands.runs import PLAIN, contents, rewrite, saved, words
from tests.experiments.commands import PLUGIN, RECIPE, run, study_file, table
from tests.experiments.conftest import POPULATION
from tests.outside_envs import Constant

SHORT = "settings: {num_env_steps: 192, eval_interval: 0, validation_repeats: 16}"
FIRST = "runs/quick-seed1"
pytestmark = pytest.mark.usefixtures("without_pages")


def by_hand(folder, flags):
    assert train.main(words("--resume", folder, flags, PLUGIN)) == 0


def after_the_first_job(monkeypatch, action):
    actions, tell = [action], Progress.tell
    monkeypatch.setattr(Progress, "tell", lambda *told: [tell(*told), actions and actions.pop()()])


@pytest.fixture
def study(tmp_path):
    return "study", study_file(tmp_path, SHORT), "--run-dir", tmp_path / "study"


def test_a_run_lengthened_by_hand_is_refused_and_one_scored_by_hand_is_scored_again(study, capsys):
    folder = study[-1]
    assert run(*study) == 0
    results = table(folder / "results.csv")
    by_hand(folder / FIRST, "--eval-repeats 1 --save-interval 96")
    assert run(*study) == 0 and table(folder / "results.csv") == results
    assert read_record(folder / FIRST / "evaluation.json")["repeats"] == 30

    by_hand(folder / FIRST, "--num-env-steps 384")
    before = contents(folder)
    assert run(*study) == run(*study, "--dry-run") == 2 and contents(folder) == before
    assert "by hand, with another --num-env-steps" in capsys.readouterr().err


def test_so_is_a_member_of_a_population(population, tmp_path, capsys):
    folder = shutil.copytree(population, tmp_path / "copy")
    by_hand(folder / "runs/seed101", "--num-env-steps 2016 --eval-repeats 0")
    assert run(POPULATION, RECIPE, "--run-dir", folder) == 2
    assert "by hand, with another --num-env-steps" in capsys.readouterr().err


def test_one_lengthened_while_the_study_runs_is_left_out(study, monkeypatch):
    after_the_first_job(monkeypatch, lambda: by_hand(study[-1] / FIRST, "--num-env-steps 384"))
    assert run(*study) == 1
    first, second = table(study[-1] / "results.csv")
    assert (first["return"], second["status"]) == ("", "finished") and "by hand" in first["error"]


def test_no_run_starts_against_a_peer_that_was_replaced_meanwhile(
    study, population, tmp_path, monkeypatch
):
    peers = shutil.copytree(population, tmp_path / "copy") / "peers"
    swap = peers / "seed101-early.pt", peers / "seed102-final.pt"
    after_the_first_job(monkeypatch, lambda: shutil.copy(*swap))
    assert run(*study, "--pool-file", tmp_path / "copy/pool.yaml") == 1
    assert "--pool-file has changed" in table(study[-1] / "results.csv")[1]["error"]
    assert not (study[-1] / "runs/quick-seed2/checkpoints").exists()


def test_a_study_whose_folder_was_replaced_leaves_the_new_one_alone(study, monkeypatch, capsys):
    def replace():
        shutil.rmtree(study[-1])
        (study[-1] / "runs/quick-seed2").mkdir(parents=True)

    after_the_first_job(monkeypatch, replace)
    assert run(*study) == 2 and not contents(study[-1])
    assert "was deleted, moved or taken over" in capsys.readouterr().err


def test_a_robot_is_known_by_its_content_and_an_older_record_by_its_path(tmp_path):
    (robot := tmp_path / "robot.xml").write_text('<mujoco><include file="leg.xml"/></mujoco>')
    (tmp_path / "leg.xml").write_text("<mujoco/>")
    job = Job.of("", tmp_path / "run", {"robot": str(robot)}, RunnerSettings(), ())
    job.prepare_folder()
    job.write("result.json", {})
    (tmp_path / "leg.xml").write_text("<mujoco></mujoco>")
    with pytest.raises(ValueError, match="another --robot"):
        job.check_folder()
    job.write("job.json", {"identity": {"robot": str(robot)}, "paths": []})
    job.check_folder()


def test_what_a_default_meant_in_an_earlier_release_is_no_change(tmp_path, monkeypatch):
    monkeypatch.setattr(Constant, "observation_space", gymnasium.spaces.Box(0, 1, (4, 4, 3)))
    monkeypatch.setattr(Constant, "look", lambda _: np.zeros((4, 4, 3), np.float32))
    (file := tmp_path / "study.yaml").write_text(
        "env_name: tests.outside_envs:Constant-v0\nrecipes: [plain.yaml]\nseeds: [1]"
    )
    (tmp_path / "plain.yaml").write_text("algo: ppo")
    cnn = "--hidden-channels 2 --kernel-sizes 2 --strides 1 --num-env-steps 16 --eval-interval 0"
    command = "study", file, "--run-dir", tmp_path / "study", PLAIN, cnn, "--eval-repeats 1"
    assert run(*command) == 0
    (folder,) = (tmp_path / "study/runs").iterdir()
    rewrite(folder / "checkpoints/latest.pt", lambda state: state["config"].pop("channel_axis"))
    lines = (folder / "config.yaml").read_text().splitlines()
    (folder / "config.yaml").write_text("\n".join(x for x in lines if "channel_axis" not in x))
    (folder / "result.json").unlink()
    assert run(*command) == 0 and saved(folder)["config"]["channel_axis"] == "last"
