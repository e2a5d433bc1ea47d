"""Against a real cluster, whose processes are all told to stay on loopback."""

import importlib.util
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from environment import UserError
from experiments.jobs.remote import News
from learning import Trained
from learning.run_folder import read_metrics
from tests.commands.runs import ROOT, checkpoint_names, saved
from tests.experiments.commands import (
    PATIENCE,
    are_gone,
    assert_same_study,
    run,
    start,
    study_file,
    wait_until,
)

needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")


class Nodes:
    def __init__(self, home, gate):
        self.scratch = home
        self.env = dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), str(home)) | {
            # Despite its name, this keeps every system from asking 8.8.8.8 for its own address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_enable_worker_prestart": "0",
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_worker_niceness": "0",  # Or a busy machine starves the workers.
            "PYTHONPATH": str(ROOT),
            "MEET_GATE": str(gate),
        }
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.experiments.ray_nodes"],
            env=os.environ | self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.seen = {psutil.Process(self._process.pid)}

    def answer(self):
        line = self._process.stdout.readline().strip()
        self.note_processes()
        return line

    def note_processes(self):
        with suppress(psutil.NoSuchProcess):
            self.seen |= {*psutil.Process(self._process.pid).children(recursive=True)}

    def replace_worker(self):
        self.note_processes()
        print(file=self._process.stdin, flush=True)
        assert self.answer() == "replaced"

    def stop(self):
        self.note_processes()
        try:
            self._process.communicate(timeout=PATIENCE)
            wait_until(lambda: are_gone(self.seen))
        finally:
            for process in self.seen:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@pytest.fixture
def nodes(tmp_path):
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        nodes = Nodes(Path(home), tmp_path / "gate")
        yield nodes
        nodes.stop()


@needs_ray
def test_a_study_that_loses_its_worker_gets_the_results_of_a_local_one(population, nodes, tmp_path):
    file = study_file(
        tmp_path, f"settings: {{pool_file: '{population / 'pool.yaml'}', keep_best: 2}}"
    )
    here, there = tmp_path / "local", tmp_path / "ray"
    assert run("study", file, "--run-dir", here) == 0
    address = nodes.answer()
    assert address.startswith("127.0.0.1:")

    (tmp_path / "gate").touch()
    process = start("study", file, "--run-dir", there, "--ray", address, env=nodes.env)
    try:
        second = there / "runs/quick-seed2"
        wait_until((tmp_path / "waiting").exists, process)
        wait_until(lambda: has_reached(second, 768), process)
        begun = read_metrics(second)
        (remote,) = nodes.scratch.glob("rapport-*/quick-seed2")
        peers = [peer["checkpoint"] for (peer,) in saved(remote)["config"]["pool_file"]["train"]]
        assert all(Path(path).is_relative_to(remote.parent) for path in peers), "no shared disk"
        nodes.note_processes()
        bound = {link.laddr.ip for each in nodes.seen for link in connections(each)}
        assert bound <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"} and bound

        nodes.replace_worker()
        (tmp_path / "gate").unlink()
        output = process.communicate(timeout=PATIENCE)[0]
    finally:
        process.kill()
    assert process.returncode == 0 and "quick seed2 lost its worker" in output, output
    assert_same_study(here, there)
    assert read_metrics(second)[:8] == begun[:8], "the times show that it did not start again"
    for name in ("config.yaml", "evaluation.json"):
        assert (second / name).read_bytes() == (here / "runs/quick-seed2" / name).read_bytes()
    assert checkpoint_names(second) == checkpoint_names(here / "runs/quick-seed2")
    assert Trained.load(second).pool == Trained.load(here / "runs/quick-seed2").pool


def has_reached(folder, step):
    return (folder / "checkpoints/latest.pt").exists() and saved(folder)["step"] == step


def connections(process):
    with suppress(psutil.NoSuchProcess):
        return process.net_connections()
    return []


@needs_ray
def test_an_address_that_does_not_answer_is_refused_at_once(tmp_path, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "local"):
            command = ("study", study_file(tmp_path), "--run-dir", tmp_path / "study")
            assert run(*command, "--ray", address) == 2
            assert "cannot join the cluster" in capsys.readouterr().err


def test_a_worker_cannot_name_a_file_outside_the_runs_folder(tmp_path):
    with pytest.raises(UserError, match="outside"):
        News({"../escaped": b""}, [], None).apply_to(tmp_path / "run")
    assert not (tmp_path / "escaped").exists()
