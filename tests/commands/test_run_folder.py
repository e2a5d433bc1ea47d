import os
import shutil
from pathlib import Path

import pytest
import torch

import train as command
from learning import Trainer, runtime
from learning.checkpoints import run_folder
from learning.checkpoints.run_folder import read_metrics
from learning.files import folder_lock
from tests.commands.runs import (
    KUHN,
    SHORT,
    before_update,
    checkpoint_names,
    contents,
    outside,
    saved,
    steps_logged,
    words,
)
from tests.forks import in_a_fork


@pytest.fixture
def validations(monkeypatch):
    """Validation after update n gives the nth of these returns, and the opposite success."""

    def script(*returns):
        def validate(trained, task):
            score = returns[trained.step // 16 - 1]
            return {"return": score, "success": -score}

        monkeypatch.setattr("evaluation.training.validate", validate)
        return f"--num-env-steps {16 * len(returns)} --eval-interval 16"

    return script


def test_a_run_ends_with_its_files_and_its_held_out_scores(train, capsys):
    run = train(KUHN, "--num-env-steps 20 --eval-repeats 2 --eval-pool-size 2")
    assert checkpoint_names(run) == {"latest", "best"} and steps_logged(run) == [16, 32]
    expected = {"time/elapsed", "time/fps", "train/return", "validation/return"}
    assert expected <= read_metrics(run)[-1].keys()
    assert f"python -m evaluation run {run}" in capsys.readouterr().out


def test_an_existing_run_is_never_overwritten(train, refusal):
    run = train(SHORT)
    before = contents(run)
    assert "already holds a run" in refusal(SHORT, "--seed 2 --run-dir", run)
    assert contents(run) == before


@pytest.mark.parametrize("name", ["config.yaml", "metrics.jsonl", "checkpoints/best.pt", "."])
def test_nor_is_any_file_of_the_users(refusal, tmp_path, name):
    file = tmp_path / "run" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("mine")
    assert "is in the way" in refusal(SHORT, "--run-dir run")
    assert file.read_text() == "mine"


def test_nor_a_run_that_came_while_this_one_was_starting(train, refusal, monkeypatch):
    build = Trainer.__init__

    def overtaken(*arguments):
        monkeypatch.setattr(Trainer, "__init__", build)
        train(SHORT, "--seed 7")
        build(*arguments)

    monkeypatch.setattr(Trainer, "__init__", overtaken)
    assert "already holds a run" in refusal(SHORT, "--run-dir run")
    assert saved("run")["config"]["seed"] == 7


@pytest.mark.parametrize("moment", ["update", "save", "test"])
def test_nor_one_that_took_the_name_while_this_one_was_suspended(
    train, monkeypatch, capsys, moment
):
    def other():
        folder_lock._held.clear()  # Only a fork knows of its parent's locks.
        train(SHORT, "--seed 7")

    def overtake(*_):
        monkeypatch.undo()
        shutil.rmtree(run)
        assert in_a_fork(other) == 0
        theirs.update(contents(run))

    run, theirs = Path.cwd() / "run", {}
    if moment == "update":
        before_update(monkeypatch, 16, overtake)
    elif moment == "save":
        before_update(monkeypatch, 16, lambda: monkeypatch.setattr(os, "fsync", overtake))
    else:
        monkeypatch.setattr("evaluation.training.summarise", lambda *_, **__: overtake())
    assert command.main(words(SHORT, "--eval-repeats 1 --live-plots --run-dir", run)) == 2
    output = capsys.readouterr()
    assert "deleted, moved or taken over" in output.err and "--resume" not in output.out
    assert contents(run) == theirs and saved(run)["config"]["seed"] == 7


def test_damaged_lines_of_the_log_are_skipped_with_a_warning(train, capsys):
    run = train(SHORT, "--num-env-steps 48")
    first, second, third = (log := run / "metrics.jsonl").read_bytes().splitlines()
    log.write_bytes(
        b"\n".join([first, second[:30], b"\0\xff", b"[]", third[:-1] + b', "a": null}'])
    )
    assert steps_logged(run) == [16, 48]
    assert "metrics.jsonl is damaged: skipping line 2, and 2 more" in capsys.readouterr().err
    assert steps_logged(train("--resume", run, "--num-env-steps 64")) == [16, 48, 64]


def test_runs_of_the_same_second_get_their_own_folders(monkeypatch, tmp_path):
    monkeypatch.setattr(run_folder.time, "strftime", lambda form: "now")
    for _ in range(2):
        assert command.main(words(SHORT, "--exp-name '../a b'")) == 0
    names = {folder.name for folder in (tmp_path / "runs").iterdir()}
    assert names == {"KuhnPoker-.._a_b-seed1-now", "KuhnPoker-.._a_b-seed1-now-2"}


def test_intervals_are_in_environment_steps(train):
    run = train(KUHN, "--num-env-steps 112 --log-interval 30 --save-interval 40 --eval-interval 75")
    assert steps_logged(run) == [32, 64, 80, 96, 112]
    assert [line["step"] for line in read_metrics(run) if "validation/return" in line] == [80, 112]
    assert checkpoint_names(run) == {"latest", "best", "step_48", "step_80"}
    assert saved(run / "checkpoints" / "step_48.pt")["step"] == 48


def test_the_best_checkpoints_are_kept_across_a_resume(train, validations):
    run = train(KUHN, validations(1, 5, 2), "--keep-best 2")
    assert checkpoint_names(run) == {"latest", "best", "best_32", "best_48"}
    train("--resume", run, validations(1, 5, 2, 4, 0, 3))
    assert checkpoint_names(run) == {"latest", "best", "best_32", "best_64"}
    assert saved(run / "checkpoints" / "best.pt")["step"] == 32


def test_a_run_resumed_from_its_best_keeps_that_as_the_one_to_beat(train, validations):
    run = train(KUHN, validations(1, 5, 2, 4))
    again = train("--resume", run / "checkpoints" / "best.pt", into="again")
    assert steps_logged(again) == [16, 32, 48, 64]
    assert saved(again / "checkpoints" / "best.pt")["step"] == 32


def test_success_can_choose_the_best(train, validations):
    run = train(outside("Informative"), validations(2, 1, 3), "--best-metric success")
    assert saved(run / "checkpoints" / "best.pt")["step"] == 32


def test_an_outside_games_success_is_validated_and_its_lack_is_refused(train, refusal):
    run = train(outside("Informative"), "--num-env-steps 16 --best-metric success")
    assert read_metrics(run)[-1]["validation/success"] == 1
    for line in (outside("Constant"), outside("Cue", "{action: box}"), outside("Masked"), KUHN):
        assert "reports no success" in refusal(line, "--best-metric success")


@pytest.mark.parametrize(("flags", "last_step"), [("", 96), ("--early-stop-min-delta 0.5", 64)])
def test_early_stopping_waits_for_its_patience(train, validations, capsys, flags, last_step):
    run = train(KUHN, validations(1, 2, 1, 2.2, 0, 0, 0, 9), "--early-stop-patience 2", flags)
    assert f"Stopped early at step {last_step}" in capsys.readouterr().out
    assert saved(train("--resume", run))["step"] == last_step
    assert saved(train("--resume", run, "--early-stop-patience none"))["step"] == 128
    train("--recipe", run / "config.yaml", "--num-env-steps 16", into="again")


def test_threads_are_as_asked_or_one_for_each_core(train, monkeypatch):
    asked = []
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    monkeypatch.setattr(runtime, "usable_cores", lambda: 5)
    train("--resume", train(SHORT, "--threads 3"), "--threads none")
    assert asked == [3, 5]


@pytest.mark.parametrize(
    ("flags", "device", "deterministic"),
    [
        ("--cuda --device cuda", "cuda", [False]),
        ("--cuda --device cuda --cuda-deterministic", "cuda", [True]),
        ("--cuda", "cpu", [False]),
        ("--cuda --hidden-dims 512 512 --num-processes 4000", "cuda", [False]),
        ("--cuda --hidden-dims 512 512 --num-processes 4000 --device cpu", "cpu", []),
        ("", "cpu", []),
    ],
)
def test_a_gpu_is_used_if_asked_for_or_worth_it(refusal, monkeypatch, flags, device, deterministic):
    seen, asked = [], []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch, "use_deterministic_algorithms", asked.append)
    monkeypatch.setattr(os, "environ", {})
    # A device with no memory ends the run before anything is put on it.
    monkeypatch.setattr("learning.config.memory.memory_bytes", lambda on: seen.append(on.type) or 0)
    refusal(SHORT, flags)
    assert (seen, asked) == ([device], deterministic)
    assert ("CUBLAS_WORKSPACE_CONFIG" in os.environ) == any(deterministic)


def test_a_device_that_is_not_there_is_refused(refusal):
    assert "this machine has" in refusal(SHORT, "--cuda --device cuda:63")
    assert "auto, cpu, cuda" in refusal(SHORT, "--device gpu")
    assert "needs --cuda" in refusal(SHORT, "--no-cuda --device cuda")


def test_a_containers_quota_limits_the_threads(tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text("50000 100000")
    monkeypatch.setattr("environment.common.processes.CPU_QUOTA", tmp_path / "cpu.max")
    assert runtime.usable_cores() == 1
