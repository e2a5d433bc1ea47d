import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from environment.adapters import settings, simulators
from environment.common.errors import UserError
from evaluation.training import validate
from learning import Trainer, configure
from learning.config import plugins
from tests.outside_envs import Constant, gym_name, registered, task_of


@pytest.fixture(autouse=True)
def two_cores_and_no_worker_left(monkeypatch):
    monkeypatch.setattr(settings, "usable_cores", lambda: 2)
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


def make(name, rows, in_process=False, **options):
    task = task_of(name, use_dummy_vec_env=in_process, env_kwargs=options)
    return task.make(task.pools.train, rows, seed=3)


def trace(env, steps):
    seen, record = env.observe(), []
    for _ in range(steps):
        action = torch.zeros(env.num_rows) if seen.mask is None else seen.mask.long().argmax(1)
        step = env.step(action.long()[:, None])
        seen = step.next
        parts = (seen.obs, step.final.obs, step.reward, step.done, *step.signals.values())
        record.append([part.tolist() for part in parts])
    return record


@pytest.mark.parametrize(
    "name",
    [
        "CartPole-v1",
        gym_name("Masked"),
        gym_name("Informative"),
        "pettingzoo:pettingzoo.classic.tictactoe_v3",
    ],
)
def test_workers_do_not_change_results(name):
    with closing(make(name, 5)) as shared, closing(make(name, 5, True)) as local:
        assert (shared.game.workers, local.game.workers) == (2, 0)
        assert trace(shared, 25) == trace(local, 25)


@pytest.mark.parametrize(
    ("flags", "workers"),
    [
        ({}, 0),
        ({"num_workers": 0}, 0),
        ({"num_workers": 3}, 3),
        ({"num_workers": 9}, 4),
        ({"use_dummy_vec_env": False}, 2),
        ({"use_dummy_vec_env": False, "num_workers": 1}, 1),
        ({"one_env_per_process": True}, 4),
    ],
    ids=str,
)
def test_the_flags_alone_decide_the_number_of_workers(flags, workers):
    task, others = task_of(gym_name("Constant"), **flags), len(multiprocessing.active_children())
    with closing(task.make(task.pools.train, 4)):
        assert len(multiprocessing.active_children()) - others == workers


@pytest.mark.parametrize(
    "flags",
    [
        {"use_dummy_vec_env": True, "num_workers": 2},
        {"use_dummy_vec_env": False, "num_workers": 0},
        {"use_dummy_vec_env": True, "one_env_per_process": True},
        {"num_workers": 2, "one_env_per_process": True},
    ],
    ids=str,
)
def test_flags_that_disagree_are_refused(flags):
    with pytest.raises(UserError, match="contradicts|no effect"):
        task_of("CartPole-v1", **flags)


@registered
class Solitary(Constant):
    """A second instance in a process fails as it is made or reset. With `for_ever`, even once the
    first is closed."""

    owner = None

    def __init__(self, at="init", for_ever=False):
        super().__init__()
        self.for_ever = for_ever
        if at == "init":
            self.claim()

    def claim(self):
        if Solitary.owner not in (None, self):
            raise RuntimeError("the engine is taken")
        Solitary.owner = self

    def look(self):
        self.claim()
        return super().look()

    def close(self):
        if Solitary.owner is self and not self.for_ever:
            Solitary.owner = None


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, {"num_processes": 1}),
        ({"at": "reset"}, {"num_processes": 2, "use_dummy_vec_env": True}),
        ({"for_ever": True}, {"num_processes": 2, "num_workers": 2}),
    ],
    ids=str,
)
def test_a_simulator_of_one_instance_trains_and_validates(options, flags):
    flags = flags | {"num_steps": 4, "num_mini_batch": 1, "validation_repeats": 2, "threads": 1}
    config = configure(f"{__name__}:Solitary-v0", algo="ppo", env_kwargs=options, **flags)
    with closing(Trainer(config)) as trainer:
        trainer.update()
        assert validate(trainer.trained(), trainer.task) == {"return": 5}
    assert "the engine is taken" in trainer.task.notes[0]


def test_a_simulator_that_never_lets_go_of_this_process_names_the_flag(monkeypatch):
    monkeypatch.setattr(Solitary, "owner", None)
    with pytest.raises(UserError, match="pass --one-env-per-process"):
        task_of(f"{__name__}:Solitary-v0", env_kwargs={"at": "init", "for_ever": True})


PLUGIN = """
import gymnasium
gymnasium.register("FromPlugin-v0", "gymnasium.envs.classic_control:CartPoleEnv")
"""


def test_a_spawned_worker_has_what_plugins_registered(monkeypatch, tmp_path):
    (tmp_path / "registers_a_pole.py").write_text(PLUGIN)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(simulators, "PLUGINS", [])
    monkeypatch.setattr(plugins, "PLUGINS", simulators.PLUGINS)
    plugins.import_plugins([str(tmp_path / "registers_a_pole.py")])
    task = task_of("FromPlugin-v0", num_workers=1)
    monkeypatch.setattr(simulators, "START_METHOD", "spawn")
    with closing(task.make(task.pools.train, 1)) as env:
        assert env.step(torch.zeros(1, 1, dtype=torch.long)).reward.tolist() == [1]


@registered
class Unclosable(Constant):
    closed = 0

    def close(self):
        Unclosable.closed += 1
        raise OSError(f"process {os.getpid()} lost its socket")


@pytest.mark.parametrize("workers", [0, 1])
def test_a_close_that_raises_is_a_warning_and_loses_no_score(capfd, workers):
    name = f"{__name__}:Unclosable-v0"
    config = configure(name, algo="ppo", num_workers=workers, num_processes=3, threads=1)
    with closing(Trainer(config)) as trainer:
        assert validate(trainer.trained(), trainer.task) == {"return": 5}
        before = Unclosable.closed
    assert Unclosable.closed - before == (0 if workers else 3)
    errors = capfd.readouterr().err
    assert "warning: The environment's close() raised OSError" in errors
    assert "Traceback" not in errors


@pytest.mark.parametrize(
    ("how", "in_process", "message"),
    [
        ("raise", True, r"Environment 3 raised RuntimeError: the gearbox broke .*outside_envs"),
        ("raise", False, r"Environment 3 raised RuntimeError: the gearbox broke .*outside_envs"),
        *[
            (how, in_process, r"Environment 3 tried to end .* exit\(0\) .*outside_envs")
            for how in ("sys.exit", "os._exit")
            for in_process in (True, False)
        ],
        ("killed", False, r"environments 2 to 3 died \(signal 9"),
    ],
)
def test_a_failure_shows_its_cause_and_ends_every_worker(how, in_process, message):
    game = make(gym_name("Failing"), 4, in_process, how=how, at=1).game
    with pytest.raises(UserError, match=message):
        game.step(np.array([3]), [np.array([0])])


def test_a_constructor_that_fails_in_a_worker_is_reported():
    with pytest.raises(UserError, match="unexpected keyword argument 'colour'"):
        make("CartPole-v1", 2, colour=1)


def test_closing_does_not_wait_for_a_worker_that_hangs(monkeypatch):
    monkeypatch.setattr(simulators, "CLOSING_SECONDS", 0.1)
    env = make(gym_name("Failing"), 1, how="hang", at=1)
    vector = env.game.simulators._vectors[0]
    vector.step_async([("step", [0], [(0,)])])
    env.close()
    assert vector.processes[0].exitcode == -signal.SIGKILL


TRAINER = """
import signal, sys, torch
from tests.outside_envs import task_of
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: None)
task = task_of("CartPole-v1", use_dummy_vec_env=False)
env = task.make(task.pools.train, 2)
for line in sys.stdin:
    print(env.step(torch.zeros(2, 1).long()).reward.sum().item(), flush=True)
raise RuntimeError("the trainer broke")
"""


@pytest.mark.parametrize("ending", ["raises", "is killed"])
def test_workers_outlive_ctrl_c_but_not_the_trainer(ending):
    with subprocess.Popen(
        [sys.executable, "-c", TRAINER],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    ) as trainer:
        for number in (signal.SIGINT, signal.SIGTERM, 0):
            trainer.stdin.write(b"step\n")
            assert trainer.stdout.readline() == b"2.0\n"
            os.killpg(trainer.pid, number)
        assert psutil.Process(trainer.pid).children()
        if ending == "is killed":
            trainer.kill()
        # The output ends only when every process that inherited it has gone.
        assert trainer.communicate(timeout=30)[0] == b""
        assert trainer.returncode == (1 if ending == "raises" else -signal.SIGKILL)
