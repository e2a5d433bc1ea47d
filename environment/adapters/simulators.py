"""Many copies of an outside environment, in this process or shared among workers.

Stable-Baselines3's vector environments hold the copies and run the workers. What they see as one
environment is a `Share` of several copies that takes commands. Their own stepping would reset a
copy by itself, step all copies or none, refuse nested spaces, and start a process for each copy.
"""

import atexit
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
import torch

from environment.adapters.importing import failure
from environment.common.errors import UserError
from environment.common.global_random import seed_global_generators
from environment.common.processes import exit_with_parent

Build = Callable[[int], Any]
"""Makes one copy from its seed."""
CLOSING_SECONDS = 3
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Share(gymnasium.Env[Any, Any]):
    """The copies that one process holds, by row."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, build: Build) -> None:
        self._build = build
        self._copies: dict[int, Any] = {}

    def run(self, method: str, rows: Sequence[int], arguments: Sequence[Any]) -> list[Any]:
        """Call a method of each row's copy with the row's argument; `open` makes the copy."""
        answers, copies = [], self._copies
        for row, argument in zip(rows, arguments, strict=True):
            try:
                if method == "open":
                    copies[row] = self._build(argument)
                else:
                    answers.append(getattr(copies[row], method)(argument))
            except Exception as error:
                raise failure(f"Environment {row}", error) from error
        return answers

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """`run`, in the one form that a SubprocVecEnv sends without waiting for the answer."""
        try:
            return 0, 0.0, False, False, {"answers": self.run(*action)}
        except UserError as error:
            return 0, 0.0, False, False, {"error": str(error)}

    def close(self) -> None:
        while self._copies:
            self._copies.popitem()[1].env.close()


class LocalSimulators:
    def __init__(self, build: Build) -> None:
        from stable_baselines3.common.vec_env import DummyVecEnv

        self._vector = DummyVecEnv([partial(Share, build)])
        self._run = self._vector.get_attr("run")[0]
        self.last_call_seconds = 0.0

    def call(self, method: str, rows: list[int], arguments: Sequence[Any]) -> list[Any]:
        start = time.perf_counter()
        answers: list[Any] = self._run(method, rows, arguments)
        self.last_call_seconds = time.perf_counter() - start
        return answers

    def close(self) -> None:
        self._vector.close()


class WorkerSimulators:
    """Worker w holds a run of neighbouring rows. A failure in any closes them all."""

    def __init__(self, build: Build, num_envs: int, workers: int, seed: int) -> None:
        from stable_baselines3.common.vec_env import SubprocVecEnv

        self._firsts = [num_envs * worker // workers for worker in range(workers + 1)]
        self._vectors: list[SubprocVecEnv] = []
        # Workers ignore the signal with which multiprocessing would end them at exit.
        atexit.register(self.close)
        # Forking keeps what plugins registered, and does not import torch again.
        method = "fork" if sys.platform == "linux" else "spawn"
        try:
            # One vector for each worker: those of a single vector inherit each other's pipes,
            # so the death of one would go unnoticed.
            for worker in range(workers):
                start = partial(_start_worker, build, (seed + worker) % 2**32)
                with _stop_signals_held():
                    self._vectors.append(SubprocVecEnv([start], method))
        except BaseException:
            self.close()
            raise

    def call(self, method: str, rows: list[int], arguments: Sequence[Any]) -> list[Any]:
        if not self._vectors:
            raise UserError("The environments are closed.")
        cuts = np.searchsorted(rows, self._firsts).tolist()
        parts = [slice(*ends) for ends in pairwise(cuts)]
        busy = [worker for worker, part in enumerate(parts) if part.start < part.stop]
        answers: list[Any] = []
        try:
            for worker in busy:
                command: Any = [(method, rows[parts[worker]], arguments[parts[worker]])]
                self._vectors[worker].step_async(command)
            for worker in busy:
                reply = self._vectors[worker].step_wait()[3][0]
                if "error" in reply:
                    raise UserError(reply["error"])
                answers += reply["answers"]
        except (EOFError, ConnectionError):
            message = self._obituary(worker)
            self.close()
            raise UserError(message) from None
        except BaseException:
            self.close()
            raise
        return answers

    def close(self) -> None:
        atexit.unregister(self.close)
        vectors, self._vectors = self._vectors, []
        processes = [vector.processes[0] for vector in vectors]
        deadline = threading.Timer(CLOSING_SECONDS, lambda: [each.kill() for each in processes])
        deadline.daemon = True
        # Python refuses new threads while it exits.
        with suppress(RuntimeError):
            deadline.start()
        try:
            for vector in vectors:
                with suppress(EOFError, OSError):
                    vector.close()
        finally:
            deadline.cancel()
            for process in processes:
                process.kill()
                process.join()

    def _obituary(self, worker: int) -> str:
        process = self._vectors[worker].processes[0]
        process.join(CLOSING_SECONDS)
        status = process.exitcode or 0
        cause = (
            f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        )
        return (
            f"The worker of environments {self._firsts[worker]} to {self._firsts[worker + 1] - 1} "
            f"died ({cause}). --use-dummy-vec-env runs them in the main process."
        )


@contextmanager
def _stop_signals_held() -> Iterator[None]:
    """Keep Ctrl-C from a new worker until it has chosen to ignore it."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(build: Build, seed: int) -> Share:
    # A signal to the process group is for the trainer, which needs its workers until it has saved.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    exit_with_parent()
    torch.set_num_threads(1)
    # Forked workers would otherwise draw the same numbers from the global generators.
    seed_global_generators(seed)
    return Share(build)
