"""Which process holds each copy of an outside environment."""

from contextlib import closing
from functools import partial

from environment.adapters.importing import GIVEN
from environment.adapters.lookup import open_simulator
from environment.adapters.settings import AdapterSettings
from environment.adapters.simulators import Build, Share, WorkerSimulators
from environment.common.arrays import child_seed
from environment.common.errors import UserError
from environment.common.global_random import global_generators_kept

SEEDS = 2**31
"""Simulators in C and C++ take a signed 32-bit seed."""

Simulators = Share | WorkerSimulators

_second_copy_errors: dict[str, str | None] = {}


def open_simulators(
    name: str, settings: AdapterSettings, num_envs: int, seed: int
) -> tuple[Simulators, list[str]]:
    """The simulators, and what the user should be told about where they are."""
    build, workers = partial(open_simulator, name, settings), settings.worker_count(num_envs)
    key = f"{name} {settings.env_kwargs} {GIVEN}"  # One name may stand for several lambdas.
    if not settings.one_env_per_process and key not in _second_copy_errors:
        _second_copy_errors[key] = _try_two_copies(build, min(workers, 1))
    if settings.one_env_per_process or not (error := _second_copy_errors[key]):
        return _open(build, num_envs, workers, seed), []
    note = f"Each environment has its own process, since a second one in a process failed: {error}"
    try:
        return _open(build, num_envs, num_envs, seed), [note]
    except UserError as again:
        # A fork inherits whatever the trial left behind in this process.
        hint = "If it can be made only once in a process, pass --one-env-per-process."
        raise UserError(f"{again}\n{hint}") from None


def _open(build: Build, num_envs: int, workers: int, seed: int) -> Simulators:
    simulators = _start(build, num_envs, workers, seed)
    rows = list(range(num_envs))
    try:
        simulators.call("open", rows, [child_seed(seed, row) % SEEDS for row in rows])
    except BaseException:
        simulators.close()
        raise
    return simulators


def _start(build: Build, num_envs: int, workers: int, seed: int) -> Simulators:
    return WorkerSimulators(build, num_envs, workers, seed) if workers else Share(build)


def _try_two_copies(build: Build, workers: int) -> str | None:
    """Why one process cannot hold two, if it cannot. Even a run of one environment needs a
    second, to validate in, so this is found out before any is kept."""
    with global_generators_kept(), closing(_start(build, 2, workers, 0)) as simulators:
        simulators.call("open", [0], [0])
        simulators.call("reset", [0], [None])
        try:
            simulators.call("open", [1], [0])
            simulators.call("reset", [1], [None])
            simulators.call("reset", [0], [None])
        except UserError as error:
            return str(error)
    return None
