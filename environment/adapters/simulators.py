"""Many instances of an outside environment, in this process or shared among workers.

Stable-Baselines3's vector environments run the workers. What they see as one environment is a
`Share` of several simulators that takes commands. Their own stepping would reset a simulator by
itself, step all or none, refuse nested spaces, and start a process for each.
"""

import atexit
import multiprocessing
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
import torch

from environment.adapters.importing import GIVEN, PLUGINS, import_module
from environment.adapters.outside_code import FAILURES, close_or_warn, failure
from environment.common.errors import ExitGuard, UserError
from environment.common.global_random import seed_global_generators
from environment.common.processes import exit_with_parent

Build = Callable[[int], Any]
"""Makes one simulator from its seed."""
CLOSING_SECONDS = 3
STOP_SIGNALS = tuple(
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
)
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
"""A fork does not import torch again, but only on Linux is it safe."""


class Share(gymnasium.Env[Any, Any]):
    """The simulators that one process holds, by row."""

    workers = 0
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, build: Build) -> None:
        self._build = build
        self._simulators: dict[int, Any] = {}

    def call(self, method: str, rows: Sequence[int], arguments: Sequence[Any]) -> list[Any]:
        """Call a method of each row's simulator with the row's argument; `open` makes it."""
        answers, simulators = [], self._simulators
        with ExitGuard():
            for row, argument in zip(rows, arguments, strict=True):
                try:
                    if method == "open":
                        simulators[row] = self._build(argument)
                    else:
                        answers.append(getattr(simulators[row], method)(argument))
                except FAILURES as error:
                    raise failure(f"Environment {row}", error) from error
        return answers

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """`call`, in the one form that a SubprocVecEnv sends without waiting for the answer."""
        try:
            reply: dict[str, Any] = {"answers": _pickled(self.call(*action))}
        except UserError as error:
            reply = {"error": str(error)}
        return 0, 0.0, False, False, reply

    def close(self) -> None:
        while self._simulators:
            close_or_warn(self._simulators.popitem()[1].env)


class WorkerSimulators:
    """Worker w holds a run of neighbouring rows. A failure in any closes them all."""

    def __init__(self, build: Build, num_envs: int, workers: int, seed: int) -> None:
        from stable_baselines3.common.vec_env import SubprocVecEnv

        if multiprocessing.current_process().daemon:
            raise UserError("A daemon process, such as a Pool's, cannot start workers.")
        self.workers = workers
        self._firsts = [num_envs * worker // workers for worker in range(workers + 1)]
        self._vectors: list[SubprocVecEnv] = []
        # Workers ignore the signal with which multiprocessing would end them at exit.
        atexit.register(self.close)
        build = partial(_build_with_plugins, tuple(PLUGINS), dict(GIVEN), build)
        try:
            # One vector for each worker: those of a single vector inherit each other's pipes,
            # so the death of one would go unnoticed.
            for worker in range(workers):
                start = partial(_start_worker, build, (seed + worker) % 2**32)
                with _stop_signals_held():
                    self._vectors.append(SubprocVecEnv([start], START_METHOD))
        except (EOFError, OSError) as error:
            self.close()
            raise UserError(
                f"Worker {worker + 1} of {workers} could not start ({error!r}). Try fewer. On "
                "macOS and Windows, a script must train under `if __name__ == '__main__':`."
            ) from None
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
                answers += pickle.loads(reply["answers"])
        except (EOFError, ConnectionError):
            message = self._exit_message(worker)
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

    def _exit_message(self, worker: int) -> str:
        process = self._vectors[worker].processes[0]
        process.join(CLOSING_SECONDS)
        status = process.exitcode or 0
        cause = (
            f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        )
        return (
            f"The worker of environments {self._firsts[worker]} to {self._firsts[worker + 1] - 1} "
            f"died ({cause}). --num-workers 0 runs them in the main process."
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


def _pickled(answers: list[Any]) -> bytes:
    """The pipe would do this too, but its failure would end the worker with a traceback."""
    try:
        return pickle.dumps(answers, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        raise UserError(f"What an environment gave cannot leave its worker: {error}") from None


def _build_with_plugins(plugins: Sequence[str], given: Any, build: Build, seed: int) -> Any:
    GIVEN.update(given)
    for name in plugins:
        import_module(name)
    return build(seed)


def _start_worker(build: Build, seed: int) -> Share:
    # A signal to the process group is for the trainer, which needs its workers until it has saved.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    exit_with_parent()
    torch.set_num_threads(1)
    # Forked workers would otherwise draw the same numbers from the global generators.
    seed_global_generators(seed)
    return Share(build)
