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

from environment.adapters import outside_game, simulators, worker_count
from environment.common.errors import UserError
from tests.outside_envs import gym_name, task_of


@pytest.fixture(autouse=True)
def two_cores_and_no_worker_left(monkeypatch):
    monkeypatch.setattr(worker_count, "usable_cores", lambda: 2)
    monkeypatch.setattr(worker_count, "free_cores", lambda: 2)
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
    with closing(make(name, 5, None)) as chosen, closing(make(name, 5, True)) as local:
        assert trace(chosen, 25) == trace(local, 25)


@pytest.mark.parametrize(
    ("setting", "num_envs", "step_seconds", "workers"),
    [
        (None, 16, 5e-6, 0),
        (None, 16, 1e-3, 2),
        (None, 1, 1.0, 0),
        (True, 16, 1.0, 0),
        (False, 64, 0, 2),
        (False, 1, 0, 1),
    ],
)
def test_slow_steps_get_workers_up_to_the_cores(setting, num_envs, step_seconds, workers):
    assert worker_count.worker_count(setting, num_envs, lambda: step_seconds) == workers


def test_the_default_follows_the_measured_step(monkeypatch):
    monkeypatch.setattr(outside_game.OutsideGame, "_time_a_step", lambda game: 1.0)
    with closing(make("CartPole-v1", 4, None)) as env:
        assert env.game.workers == 2


@pytest.mark.parametrize(
    ("how", "in_process", "message"),
    [
        ("raise", True, r"Environment 3 raised RuntimeError: the gearbox broke .*outside_envs"),
        ("raise", False, r"Environment 3 raised RuntimeError: the gearbox broke .*outside_envs"),
        ("exit", False, r"environments 2 to 3 died \(status 7\)"),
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
    vector.step_async([("step", [0], [0])])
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
