"""Against a real cluster, whose processes are all told to stay on loopback."""

import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest

from environment import UserError
from experiments.jobs import Job, RunnerSettings
from experiments.jobs.remote import Luggage, News, RemoteJob
from learning import Trained
from learning.checkpoints.run_folder import read_metrics
from tests.commands.runs import ROOT, checkpoint_names, saved
from tests.experiments.commands import (
    are_gone,
    assert_same_study,
    run,
    study_file,
    table,
)
from tests.forks import PATIENCE, forked, in_a_fork, status_of, wait_until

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
            "RAY_health_check_initial_delay_ms": "0",  # Or a dead node is missed for 15 s.
            "RAY_health_check_period_ms": "200",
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
@pytest.mark.usefixtures("without_pages")
def test_a_study_that_loses_its_worker_gets_the_results_of_a_local_one(population, nodes, tmp_path):
    settings = f"settings: {{pool_file: '{population / 'pool.yaml'}', keep_best: 2}}"
    file = study_file(tmp_path, settings, "[2]")
    here, there = tmp_path / "local", tmp_path / "ray"
    assert run("study", file, "--run-dir", here) == 0
    address = nodes.answer()
    assert address.startswith("127.0.0.1:")

    (tmp_path / "gate").touch()
    assert "ray" not in sys.modules, "it reads the settings that keep it on loopback on import"
    command, log = ("study", file, "--run-dir", there, "--ray", address), tmp_path / "output"
    with forked(lambda: run(*command), log, nodes.env) as process:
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
        assert status_of(process) == 0, log.read_text()
    assert "quick seed2 lost its worker" in log.read_text()
    assert_same_study(here, there)
    assert read_metrics(second)[:8] == begun[:8], "the times show that it did not start again"
    for name in ("config.yaml", "evaluation.json"):
        assert (second / name).read_bytes() == (here / "runs/quick-seed2" / name).read_bytes()
    assert checkpoint_names(second) == checkpoint_names(here / "runs/quick-seed2")
    assert Trained.load(second).pool == Trained.load(here / "runs/quick-seed2").pool


@needs_ray
@pytest.mark.usefixtures("without_pages")
def test_a_search_on_a_cluster_tries_and_chooses_as_a_local_one(nodes, tmp_path):
    pytest.importorskip("optuna")
    space = "{lr: {low: 1e-4, high: 1, log: true}}"
    file = study_file(tmp_path, f"tuning: {{trials: 2, round_size: 1, space: {space}}}", "[2]")
    here, there, log = tmp_path / "local", tmp_path / "ray", tmp_path / "output"
    assert run("study", file, "--run-dir", here) == 0
    command = ("study", file, "--run-dir", there, "--ray", nodes.answer())
    with forked(lambda: run(*command), log, nodes.env) as process:
        wait_until(lambda: any(nodes.scratch.glob("rapport-*/quick-trial*")), process)
        assert status_of(process) == 0, log.read_text()
    trials = table(there / "tuning.csv")
    assert trials == table(here / "tuning.csv") and len({row["settings"] for row in trials}) == 2
    assert_same_study(here, there)


def has_reached(folder, step):
    return (folder / "checkpoints/latest.pt").exists() and saved(folder)["step"] == step


def connections(process):
    with suppress(psutil.NoSuchProcess):
        return process.net_connections()
    return []


@needs_ray
def test_an_address_that_does_not_answer_is_refused_at_once(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "local"):
            command = ("study", study_file(tmp_path), "--run-dir", tmp_path / "study")
            assert in_a_fork(partial(run, *command, "--ray", address), output=tmp_path / "log") == 2
            assert "cannot join the cluster" in (tmp_path / "log").read_text()


@needs_ray
def test_a_worker_killed_for_memory_is_replaced_until_that_is_hopeless(tmp_path):
    def follow():
        import ray

        from experiments.jobs import ray_cluster

        ray_cluster.ray = Mock(
            **{"get.side_effect": ray.exceptions.OutOfMemoryError("Node is low")}
        )
        followed = ray_cluster._Followed(Job("a", tmp_path, {}, {}, ()), actors := Mock())
        failure = "It lost 3 workers in a row. OutOfMemoryError: Node is low"
        assert [followed.advance() for _ in range(3)] == [None, None, failure]
        assert actors.remote.call_count == 3

    assert in_a_fork(follow) == 0


def test_a_robot_travels_with_its_includes_and_meshes(tmp_path):
    mujoco = pytest.importorskip("mujoco")
    (home := tmp_path / "home/robot").mkdir(parents=True)
    shutil.copy(ROOT / "environment/legged/quadruped.xml", home / "body.xml")
    (home / "../meshes").mkdir()
    (home / "../meshes/tip.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    (robot := home / "mine.xml").write_text(
        '<mujoco><include file="body.xml"/><compiler meshdir="../meshes"/>'
        '<asset><mesh file="tip.obj"/></asset></mujoco>'
    )
    settings = {"env_name": "LeggedForward", "robot": str(robot)}
    job = Job.of("a", tmp_path / "run", settings, RunnerSettings(), ())
    job.prepare_folder()
    luggage, node = Luggage.of(job), RemoteJob()
    shutil.rmtree(tmp_path / "home")

    def load(there):
        there.check_record()
        return f"{mujoco.MjModel.from_xml_path(there.settings['robot']).nmesh} mesh"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("experiments.jobs.remote.perform", load)
        node.begin(job, luggage)
        node._thread.join()
    assert node.news().failure == "1 mesh"


def test_a_worker_cannot_name_a_file_outside_the_runs_folder(tmp_path):
    with pytest.raises(UserError, match="outside"):
        News({"../escaped": b""}, [], None).apply_to(tmp_path / "run")
    assert not (tmp_path / "escaped").exists()
