"""Taking a command's jobs to their end, whatever an earlier command left of them."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol

import filelock

from environment import UserError
from experiments.jobs.job import Job
from experiments.jobs.local import LocalMachine
from experiments.jobs.progress import Progress
from experiments.jobs.settings import RunnerSettings
from learning.monitor.stop_signals import StopSignals

_MARK = ".rapport"


class Machines(Protocol):
    def has_room_for(self, job: Job) -> bool: ...

    def start(self, job: Job) -> None: ...

    def ended(self) -> Sequence[tuple[Job, str]]:
        """Wait a moment. Gives the jobs that ended, each with why it failed or with nothing."""

    def save_and_stop(self) -> None: ...

    def close(self) -> None: ...


class Stopped(Exception):
    """A signal came. What was done is saved."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal


@contextmanager
def claim(folder: Path, command: str, outputs: Sequence[str]) -> Iterator[None]:
    """Have `folder` to oneself. Files named as the `outputs` must be this command's own."""
    lock, mark = filelock.FileLock(folder / ".lock"), folder / _MARK
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock.acquire(timeout=0))
            owner = mark.read_text(errors="replace").strip() if mark.exists() else ""
            taken = [name for name in (*outputs, "config.yaml") if (folder / name).exists()]
            if owner != command and (owner or taken):
                what = f"a {owner}" if owner else taken[0]
                raise UserError(f"{folder} already holds {what}: choose another --run-dir.")
            if not owner:
                mark.write_text(command)
        except filelock.Timeout:
            raise UserError(f"Another command is working in {folder}.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {folder}: {error.strerror}.") from None
        yield


def run_jobs(jobs: Sequence[Job], settings: RunnerSettings) -> dict[Path, str]:
    """Finish all that can be finished. Gives the folder of each job that failed, and why."""
    for job in jobs:
        job.check_folder()
    waiting = deque(job for job in jobs if not job.is_finished)
    if len(waiting) < len(jobs):
        print(f"{len(jobs) - len(waiting)} of {len(jobs)} runs are finished already.", flush=True)
    with ExitStack() as stack:
        machines = stack.enter_context(closing(_open(settings))) if waiting else None
        for job in jobs:
            job.prepare_folder()
        return _follow(waiting, machines) if machines else {}


def _open(settings: RunnerSettings) -> Machines:
    if settings.ray is None:
        return LocalMachine(settings)
    from experiments.jobs.ray_cluster import RayCluster

    return RayCluster(settings)


def _follow(waiting: deque[Job], machines: Machines) -> dict[Path, str]:
    running: list[Job] = []
    failures = {}
    with StopSignals() as signals, closing(Progress(waiting)) as progress:
        while waiting or running:
            while waiting and machines.has_room_for(waiting[0]):
                running.append(waiting.popleft())
                machines.start(running[-1])
            ended = machines.ended()
            if signals.received:
                machines.save_and_stop()
                raise Stopped(signals.received)
            for job, failure in ended:
                running.remove(job)
                progress.tell(job, failure)
                if failure:
                    failures[job.folder] = failure
            progress.show(running)
    return failures
