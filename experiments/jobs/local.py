"""Jobs on this machine: a new process for each, so that none depends on those before it."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import torch

from environment import UserError
from environment.common.processes import exit_with_parent
from evaluation.invocation import modules_before_torch
from experiments.jobs.job import Job
from experiments.jobs.settings import RunnerSettings
from experiments.jobs.work import perform
from learning import runtime
from learning.monitor.stop_signals import StopSignals

SECONDS_BETWEEN_LOOKS = 0.1
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class _Running:
    job: Job
    process: Any
    gpu: str | None


class LocalMachine:
    def __init__(self, settings: RunnerSettings) -> None:
        self._most, self._running = settings.jobs, dict[Connection, _Running]()
        self._cores = runtime.usable_cores()
        self._free_gpus = _gpu_slots(settings.gpus_per_run) if settings.gpus_per_run else None
        self._context: Any = multiprocessing.get_context("spawn")
        # A server pays once for the imports.
        if sys.platform == "linux":
            first = [name for name in modules_before_torch() if name in sys.modules]
            self._context = multiprocessing.get_context("forkserver")
            self._context.set_forkserver_preload([*first, __name__])

    def has_room_for(self, job: Job) -> bool:
        if self._free_gpus == []:
            return False
        if self._most or not self._running:
            return len(self._running) < (self._most or 1)
        jobs = [job, *(each.job for each in self._running.values())]
        return bool(sum(each.settings["threads"] for each in jobs) <= self._cores)

    def start(self, job: Job) -> None:
        gpu = self._free_gpus.pop(0) if self._free_gpus else None
        answer, theirs = self._context.Pipe()
        process = self._context.Process(target=_work, args=(job, gpu, theirs))
        with theirs, _variables_for_children():
            process.start()
        self._running[answer] = _Running(job, process, gpu)

    def ended(self) -> Sequence[tuple[Job, str]]:
        ready = wait(list(self._running), SECONDS_BETWEEN_LOOKS)
        return [self._collect(answer) for answer in list(self._running) if answer in ready]

    def save_and_stop(self) -> None:
        # Not by a signal: on Windows that would end the process at once.
        for connection in self._running:
            with suppress(OSError):
                connection.send_bytes(b"stop")
        while self._running:
            self.ended()

    def close(self) -> None:
        for answer, each in list(self._running.items()):
            each.process.kill()
            self._collect(answer)

    def _collect(self, answer: Connection) -> tuple[Job, str]:
        running = self._running.pop(answer)
        with answer:
            try:
                failure = answer.recv_bytes().decode()
            except (EOFError, OSError):
                failure = None
        running.process.join()
        if failure is None:
            status = running.process.exitcode
            cause = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            failure = f"Its process {cause} before the work was done."
        if self._free_gpus is not None and running.gpu:
            self._free_gpus.append(running.gpu)
        return running.job, failure


@contextmanager
def _variables_for_children() -> Iterator[None]:
    # NumPy's threads are fixed on import. Each run sets torch's itself.
    changes = {name: "1" for name in _THREAD_COUNTS if name not in os.environ}
    # The fork server would look in the working folder first, and run a user's environment.py.
    path = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
    changes |= {"PYTHONSAFEPATH": "1", "PYTHONPATH": path}
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


def _gpu_slots(share: float) -> list[str]:
    if not (count := torch.cuda.device_count()):
        raise UserError("--gpus-per-run: this machine has no CUDA GPU.")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else list(map(str, range(count)))
    return names * min(int(1 / share + 1e-9), 1024)


def _work(job: Job, gpu: str | None, answer: Connection) -> None:
    exit_with_parent()  # So that the next command finds the run unlocked.
    os.environ.pop("PYTHONSAFEPATH", None)  # It is not for programs that the user's code starts.
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    threading.Thread(target=_stop_when_asked, args=(answer,), daemon=True).start()
    answer.send_bytes(perform(job).encode(errors="replace"))


def _stop_when_asked(command: Connection) -> None:
    with suppress(EOFError, OSError):
        command.recv_bytes()
        if not StopSignals.request():
            os._exit(1)  # It is not training, so there is nothing to save.
