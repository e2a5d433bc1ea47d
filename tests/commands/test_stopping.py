import errno
import multiprocessing
import os
import shlex
import signal
import sys
from pathlib import Path

import psutil
import pytest

import train as command
from environment import GAMES, UserError
from evaluation.__main__ import main as evaluate
from learning import Run
from learning.config import plugins
from learning.files import checkpoint
from learning.monitor import stop_signals
from tests.commands.runs import (
    KUHN,
    SHORT,
    before_update,
    checkpoint_names,
    contents,
    outside,
    same_weights,
    saved,
    steps_logged,
    words,
)
from tests.forks import in_a_fork, needs_posix

LONGER = f"{KUHN} --num-env-steps 64 --eval-interval 0"


def resume_words(output):
    *_, last = output.strip().splitlines()
    assert last.split()[:3] == ["python", "train.py", "--resume"]
    return shlex.split(last)[2:]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_printed_command_goes_on(train, monkeypatch, capsys, number):
    whole, handler = train(LONGER, into="whole"), signal.getsignal(number)
    # Twice, as `timeout` sends it.
    monkeypatch.setattr(stop_signals, "ECHO_SECONDS", float("inf"))
    before_update(monkeypatch, 16, lambda: [signal.raise_signal(number) for _ in range(2)])
    assert command.main(words(LONGER, "--run-dir 'my $run'")) == 128 + number
    assert saved("my $run")["step"] == 32 and signal.getsignal(number) is handler
    assert command.main(resume_words(capsys.readouterr().out)) == 0
    assert same_weights(whole, "my $run")


def test_a_second_ctrl_c_stops_at_once(monkeypatch, capsys):
    monkeypatch.setattr(stop_signals, "ECHO_SECONDS", 0)
    before_update(monkeypatch, 16, lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
    assert command.main(words(LONGER, "--save-interval 16 --run-dir run")) == 130
    assert saved("run")["step"] == 16
    assert resume_words(capsys.readouterr().out) == ["--resume", "run"]


@needs_posix
@pytest.mark.parametrize(("number", "connect"), [("SIGINT", "pipe"), ("SIGHUP", "openpty")])
def test_a_signal_to_the_group_saves_even_when_nobody_reads_any_more(
    tmp_path, monkeypatch, number, connect
):
    def lose_the_reader():
        children.put([child.pid for child in multiprocessing.active_children()])
        os.close(theirs.pop())
        os.killpg(0, number)
        print("An environment may print, too.", flush=True)

    def training():
        reader, writer = getattr(os, connect)()
        theirs.append(reader)
        sys.stdout = sys.stderr = os.fdopen(writer, "w")
        flags = "--no-use-dummy-vec-env --num-env-steps 1B --run-dir run"
        return command.main(words(outside("Constant"), flags))

    number, theirs, children = getattr(signal, number), [], multiprocessing.SimpleQueue()
    before_update(monkeypatch, 16, lose_the_reader)
    assert in_a_fork(training) == 128 + number
    assert saved("run")["step"] == steps_logged(tmp_path / "run")[-1] == 32
    pids = children.get()
    assert pids and not any(map(psutil.pid_exists, pids))


@needs_posix
def test_a_hangup_never_stops_at_once_and_under_nohup_not_at_all(train, monkeypatch):
    monkeypatch.setattr(stop_signals, "ECHO_SECONDS", 0)
    numbers = [signal.SIGHUP, signal.SIGTERM, signal.SIGHUP]
    before_update(monkeypatch, 16, lambda: [*map(signal.raise_signal, numbers)])
    handler = signal.signal(signal.SIGHUP, lambda *_: None)
    try:
        assert command.main(words(LONGER, "--run-dir hung")) == 129 and saved("hung")["step"] == 32
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        numbers.remove(signal.SIGTERM)
        assert saved(train(LONGER))["step"] == 64
    finally:
        signal.signal(signal.SIGHUP, handler)


@pytest.mark.parametrize("method", ["observe", "step"])
def test_an_environment_that_exits_is_no_success(train, refusal, monkeypatch, capsys, method):
    line = f"{SHORT} --num-env-steps 16"
    run = train(line)
    monkeypatch.setattr(GAMES["KuhnPoker"], method, lambda *_: sys.exit(0))
    assert "SystemExit" in refusal(line) and "SystemExit" in refusal(
        "--resume run --num-env-steps 32"
    )
    assert evaluate(words("run", run, "--threads 1")) == 2
    assert "SystemExit" in capsys.readouterr().err
    with pytest.raises(UserError, match="SystemExit"), Run.resume(run, num_env_steps=32) as resumed:
        resumed.train()


@pytest.mark.parametrize(("refusals", "status"), [(2, 0), (3, 2)])
def test_a_save_waits_for_a_reader_as_windows_demands(monkeypatch, refusals, status):
    replace, denials = Path.replace, []

    def unless_open(file, target):
        if target.name == "latest.pt" and denials:
            raise denials.pop()
        return replace(file, target)

    denial = PermissionError(errno.EACCES, "Access is denied")
    monkeypatch.setattr(Path, "replace", unless_open)
    monkeypatch.setattr(checkpoint, "_REPLACE_WAITS", (0, 0))
    before_update(monkeypatch, 16, lambda: denials.extend([denial] * refusals))
    assert command.main(words(SHORT, "--run-dir run")) == status
    assert saved("run")["step"] == (0 if status else 32)


@needs_posix
def test_a_kill_during_a_save_leaves_the_previous_checkpoint(train, monkeypatch, tmp_path):
    def die_while_writing(descriptor):
        os.ftruncate(descriptor, 1000)
        os.kill(os.getpid(), signal.SIGKILL)

    def doomed():
        before_update(monkeypatch, 32, lambda: setattr(os, "fsync", die_while_writing))
        train(LONGER, "--save-interval 16")

    run = tmp_path / "run"
    assert in_a_fork(doomed) == -signal.SIGKILL
    assert saved(run)["step"] == 32 and ".step_48.pt.partial" in checkpoint_names(run)
    train("--resume", run, "--save-interval none")
    assert same_weights(run, train(LONGER, into="whole"))
    assert steps_logged(run) == [16, 32, 48, 64]
    assert checkpoint_names(run) == {"latest", "step_16", "step_32"}


def no_space(descriptor):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_leaves_the_previous_checkpoint(monkeypatch, capsys, tmp_path):
    with monkeypatch.context() as patch:
        before_update(patch, 32, lambda: patch.setattr(os, "fsync", no_space))
        assert command.main(words(LONGER, "--save-interval 16 --run-dir run")) == 2
    output = capsys.readouterr()
    assert "No space left" in output.err and saved("run")["step"] == 32
    assert checkpoint_names(tmp_path / "run") == {"latest", "step_16", "step_32"}
    assert command.main(resume_words(output.out)) == 0


def test_a_run_that_could_not_start_leaves_its_folder_free(train, refusal, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        assert "No space left" in refusal(SHORT, "--run-dir run")
    assert steps_logged(train(SHORT)) == [16, 32]


@pytest.mark.parametrize(("field", "value"), [("observation", "nan"), ("reward", "inf")])
def test_nan_from_the_environment_is_named_and_not_saved(capsys, monkeypatch, field, value):
    line = outside("NotFinite", f"{{field: {field}, value: {value}}}")
    flags = "--num-env-steps 200 --eval-interval 0 --save-interval 16 --normalize-obs --run-dir run"
    assert command.main(words(line, flags)) == 2
    output, state = capsys.readouterr(), saved("run")
    assert f"Environment 0 returned {value} in its {field}" in output.err
    assert state["step"] == 96 and all(w.isfinite().all() for w in state["policy"].values())
    monkeypatch.setattr(plugins, "_named_by_user", set())
    assert command.main([*resume_words(output.out), "--num-env-steps", "112"]) == 0


@needs_posix
@pytest.mark.parametrize(("how", "cause"), [("raise", "the gearbox broke"), ("killed", "signal 9")])
def test_a_failing_worker_is_named_and_leaves_no_process(refusal, how, cause):
    line = outside("Failing", f"{{how: {how}}}")
    assert cause in refusal(line, "--no-use-dummy-vec-env --eval-interval 0 --run-dir run")
    assert not multiprocessing.active_children() and saved("run")["step"] == 0


@needs_posix
def test_a_failing_trainer_leaves_no_process(monkeypatch):
    workers = []
    before_update(
        monkeypatch, 16, lambda: [workers.extend(multiprocessing.active_children()), 1 / 0]
    )
    with pytest.raises(ZeroDivisionError):
        command.main(words(outside("Constant"), "--no-use-dummy-vec-env"))
    assert workers and not multiprocessing.active_children()


@needs_posix
def test_two_processes_cannot_write_one_run(train, refusal):
    def rival():
        assert "Another process is training" in refusal("--resume", run, "--num-env-steps 64")

    run = train(SHORT)
    with Run.resume(run):
        before = contents(run)
        assert in_a_fork(rival) == 0
        assert contents(run) == before
