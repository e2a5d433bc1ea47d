"""Taking a command's jobs to their end, whatever an earlier command left of them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol

from environment import UserError
from environment.common.errors import cannot
from evaluation.text import aligned
from experiments.jobs.job import LOG, Job
from experiments.jobs.local import LocalMachine
from experiments.jobs.progress import Progress
from experiments.jobs.settings import RunnerSettings
from learning.files.folder_lock import FolderLock, require_held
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
    mark = folder / _MARK
    with FolderLock(folder, f"Another command is working in {folder}."):
        with cannot("write to", folder):
            owner = mark.read_text(errors="replace").strip() if mark.exists() else ""
            taken = [name for name in (*outputs, "config.yaml") if (folder / name).exists()]
            if owner != command and (owner or taken):
                what = f"a {owner}" if owner else taken[0]
                raise UserError(f"{folder} already holds {what}: choose another --run-dir.")
            if not owner:
                mark.write_text(command)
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
        failures = _follow(waiting, machines) if machines else {}
    # Hours may have passed since a run ended.
    spoilt = {job.folder: _what_changed(job) for job in jobs if job.folder not in failures}
    return failures | {folder: cause for folder, cause in spoilt.items() if cause}


def describe_jobs(jobs: Sequence[Job], has_folder: bool) -> str:
    """A dry run's table. With `has_folder`, it says what is done, and refuses other work there."""

    def state(job: Job) -> str:
        if has_folder:
            job.check_folder()
        if has_folder and job.is_finished:
            return "finished"
        if "agent" in job.settings:
            return "to score"
        done = job.share_done() if has_folder else 0
        return f"{job.settings['num_env_steps']:,} steps" + f", {done:.0%} done" * (done > 0)

    return aligned([[job.name, state(job)] for job in jobs])


def describe_failures(failures: Mapping[Path, str], jobs: int) -> str:
    heading = f"{len(failures)} of {jobs} runs failed. The same command tries them again."
    return "\n".join([heading, *(f"  {folder / LOG}: {why}" for folder, why in failures.items())])


def _what_changed(job: Job) -> str:
    try:
        job.check_folder()
    except UserError as error:
        return str(error)
    return "" if job.is_finished else "Its files were changed while the command ran."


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
                require_held(waiting[0].folder)
                running.append(waiting.popleft())
                machines.start(running[-1])
            ended = machines.ended()
            if signals.received:
                machines.save_and_stop()
                raise Stopped(signals.received)
            for job, failure in ended:
                require_held(job.folder)
                running.remove(job)
                progress.tell(job, failure)
                if failure:
                    failures[job.folder] = failure
            progress.show(running)
    return failures
