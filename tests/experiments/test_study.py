import multiprocessing
import os
import shutil
import signal

import psutil
import pytest

from experiments.jobs import Job, RunnerSettings
from experiments.jobs.local import LocalMachine
from learning import Trained
from learning.checkpoints.run_folder import RunFolder, read_metrics
from tests.commands.runs import contents, saved
from tests.experiments.commands import (
    are_gone,
    assert_same_study,
    run,
    study_file,
    table,
)
from tests.experiments.meeting import DIES, EXITS, RAISES, VANISHES
from tests.forks import forked, wait_until


@pytest.mark.usefixtures("without_pages")
def test_a_killed_study_goes_on_to_the_results_of_an_unbroken_one(population, tmp_path, capsys):
    """Meanwhile it refuses a second command, and its peers' folder moves."""
    shutil.copytree(population, tmp_path / "before")
    file, broken = study_file(tmp_path, seeds="[1, 2, 3]"), tmp_path / "broken"
    command = ("study", file, "--run-dir", broken, "--pool-file")
    (gate := tmp_path / "gate").touch()
    with forked(
        lambda: run(*command, tmp_path / "before/pool.yaml"), env={"MEET_GATE": gate}
    ) as process:
        wait_until((tmp_path / "waiting").exists, process)
        assert run(*command, tmp_path / "before/pool.yaml") == 2
        assert "Another command is working" in capsys.readouterr().err
        children = psutil.Process(process.pid).children(recursive=True)
    assert children
    wait_until(lambda: are_gone(children))

    first, second = broken / "runs/quick-seed1", broken / "runs/quick-seed2"
    finished, begun = (first / "log.txt").read_bytes(), read_metrics(second)
    assert saved(second)["step"] == 768 and len(begun) == 10
    pool = (tmp_path / "before").rename(tmp_path / "after") / "pool.yaml"
    assert run(*command, pool, "--dry-run") == 0
    states = [line.split("  ")[-1] for line in capsys.readouterr().out.splitlines()]
    assert states == ["finished", "1,920 steps, 50% done", "1,920 steps"]
    assert run(*command, pool) == 0
    assert (first / "log.txt").read_bytes() == finished
    assert read_metrics(second)[:8] == begun[:8], "the times show that it did not start again"
    assert Trained.load(first).task().pools.eval[0].name == "seed301 final"

    backwards = study_file(tmp_path / "other", seeds="[3, 2, 1]")
    assert run("study", backwards, "--run-dir", tmp_path / "whole", "--pool-file", pool) == 0
    assert run("study", file, "--run-dir", tmp_path / "whole", "--pool-file", pool) == 0
    assert_same_study(broken, tmp_path / "whole")


def test_a_signal_saves_the_update_in_hand(tmp_path, monkeypatch, capsys):
    process = multiprocessing.process.BaseProcess
    monkeypatch.setattr(process, "terminate", process.kill)  # As on Windows.
    file = study_file(tmp_path, "settings: {num_env_steps: 1G, eval_interval: 1G}", "[1]")
    folder, look = tmp_path / "study/runs/quick-seed1", LocalMachine.ended
    signals = [signal.SIGTERM]

    def interrupt_once_training(machine):
        if signals and (folder / "metrics.jsonl").exists() and read_metrics(folder):
            os.kill(os.getpid(), signals.pop())
        return look(machine)

    monkeypatch.setattr(LocalMachine, "ended", interrupt_once_training)
    assert run("study", file, "--run-dir", tmp_path / "study") == 128 + signal.SIGTERM
    assert saved(folder)["step"] == read_metrics(folder)[-1]["step"] > 0
    assert "The same command continues" in capsys.readouterr().out


def test_failing_runs_are_reported_and_stop_no_other(tmp_path, capsys, new_processes):
    file, folder = (
        study_file(tmp_path, seeds=[RAISES, DIES, EXITS, VANISHES, 3, 4]),
        tmp_path / "study",
    )
    assert run("study", file, "--run-dir", folder, "--dry-run") == 0 and not folder.exists()
    taken = RunFolder(folder / "runs/quick-seed3")
    (folder / ".rapport").write_text("study")
    assert run("study", file, "--run-dir", folder) == 1
    taken.close()
    rows = table(folder / "results.csv")
    assert [row["status"] for row in rows] == ["failed"] * 5 + ["finished"]
    assert [bool(row["return"]) for row in rows] == [False] * 5 + [True]
    causes = ("ZeroDivisionError: <b>unlucky", "killed by signal 9", "SystemExit(0)")
    causes += ("exited with 0 before the work was done", "Another process is training")
    errors = capsys.readouterr().err
    for row, cause in zip(rows, causes):
        assert cause in row["error"] and cause in errors
    assert "in meet_fate" in (folder / rows[0]["run"] / "log.txt").read_text()
    assert "&lt;b&gt;unlucky" in (folder / "report.html").read_text(encoding="utf-8")

    before = contents(folder)
    assert run("study", file, "--run-dir", folder, "--lr 0.5") == 2
    assert "another --lr" in capsys.readouterr().err and contents(folder) == before


def test_other_work_in_the_folder_is_left_alone(population, tmp_path, capsys):
    (tmp_path / "results.csv").write_text("mine")
    for folder, what in ((tmp_path, "results.csv"), (population, "a population")):
        assert run("study", study_file(tmp_path), "--run-dir", folder) == 2
        assert f"already holds {what}" in capsys.readouterr().err
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "at_once"),
    [({}, 6), ({"cpus_per_run": 4}, 1), ({"jobs": 7}, 7), ({"gpus_per_run": 0.5}, 4)],
)
def test_runs_share_out_the_cores_and_gpus(flags, at_once, tmp_path, monkeypatch, new_processes):
    monkeypatch.setattr("learning.runtime.usable_cores", lambda: 6)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    started = []
    monkeypatch.setattr("multiprocessing.process.BaseProcess.start", lambda p: started.append(p))
    runner = RunnerSettings.read(flags)
    machine, job = LocalMachine(runner), Job.of("", tmp_path, {}, runner, ())
    while machine.has_room_for(job):
        machine.start(job)
    gpus = ["5", "7", "5", "7"] if runner.gpus_per_run else [None] * at_once
    assert [process._args[1] for process in started] == gpus
    assert job.settings == {"threads": runner.cpus_per_run or 1, "cuda": bool(runner.gpus_per_run)}
