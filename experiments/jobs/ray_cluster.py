"""Jobs on a Ray cluster: an actor for each, whose files are copied home as they change."""

import logging
import socket
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError, RayTaskError

from environment import UserError
from environment.adapters.importing import has_namesakes
from environment.common.output import warn
from environment.common.paths import ROOT
from experiments.jobs.job import Job
from experiments.jobs.remote import Luggage, News, RemoteJob
from experiments.jobs.settings import RunnerSettings
from learning.files.folder_lock import FolderLock

SECONDS_BETWEEN_LOOKS, SECONDS_TO_ANSWER = 0.2, 10
MOST_WAITING = 500
_LONGEST_CAUSE = 500
MOST_LOSSES = 3
"""In a row, with no progress between them: then it is the job that kills its worker."""


class _Followed:
    """One job, through as many actors as it takes."""

    answer: Any
    """The reference to what the actor will say next."""
    _has_begun: bool

    def __init__(self, job: Job, actors: Any) -> None:
        self.job, self._actors = job, actors
        self._losses, self._reached = 0, job.share_done()
        # The lock that a run on this machine would hold.
        self._lock = FolderLock(job.folder)
        self._call_new_actor()

    def advance(self) -> str | None:
        """Take the answer that has come. None unless the job has ended."""
        try:
            answer = ray.get(self.answer)
        except RayTaskError as error:
            return _last_line(error)
        except RayError as error:
            # Not the job's own: its worker or node died, or Ray killed it for lack of memory.
            return self._replace_actor(error)
        if isinstance(answer, News):
            answer.apply_to(self.job.folder)
            if answer.failure is not None:
                return answer.failure
        if self._has_begun:
            self.answer = self._actor.news.remote()
        else:
            self.answer = self._actor.begin.remote(self.job, Luggage.of(self.job))
            self._has_begun = True
        return None

    def fetch_last_news(self) -> None:
        with suppress(RayError):
            answers = [self.answer, self._actor.news.remote(True)] if self._has_begun else []
            for answer in answers:
                if news := ray.get(answer, timeout=SECONDS_TO_ANSWER):
                    news.apply_to(self.job.folder)

    def close(self) -> None:
        self._lock.close()
        ray.kill(self._actor)

    def _call_new_actor(self) -> None:
        self._actor, self._has_begun = self._actors.remote(), False
        self.answer = self._actor.ready.remote()

    def _replace_actor(self, error: RayError) -> str | None:
        reached = self.job.share_done()
        self._losses = 1 if reached > self._reached else self._losses + 1
        self._reached = max(reached, self._reached)
        if self._losses >= MOST_LOSSES:
            cause = " ".join(str(error).split())[:_LONGEST_CAUSE]
            return f"It lost {self._losses} workers in a row. {type(error).__name__}: {cause}"
        warn(f"{self.job.name} lost its worker, and will go on from its last checkpoint.")
        ray.kill(self._actor)
        self._call_new_actor()
        return None


class RayCluster:
    def __init__(self, settings: RunnerSettings) -> None:
        self._settings, self._followed = settings, list[_Followed]()
        self._refused: list[tuple[Job, str]] = []
        self._requests_seen: set[int] = set()
        _connect(str(settings.ray))
        self._actors = ray.remote(RemoteJob)

    def has_room_for(self, job: Job) -> bool:
        """Jobs wait in Ray's own queue, where its autoscaler sees them."""
        return len(self._followed) < (self._settings.jobs or MOST_WAITING)

    def start(self, job: Job) -> None:
        cpus, gpus = job.settings["threads"], self._settings.gpus_per_run
        if cpus not in self._requests_seen and not _has_node_for(cpus, gpus):
            warn(f"No node has {cpus} CPU and {gpus:g} GPU, so runs wait until such a one joins.")
        self._requests_seen.add(cpus)
        try:
            actors = self._actors.options(num_cpus=cpus, num_gpus=gpus)
            self._followed.append(_Followed(job, actors))
        except UserError as error:
            self._refused.append((job, str(error)))

    def ended(self) -> Sequence[tuple[Job, str]]:
        ended, self._refused = self._refused, []
        waiting = {each.answer: each for each in self._followed}
        ready, _ = ray.wait(
            list(waiting), num_returns=max(len(waiting), 1), timeout=SECONDS_BETWEEN_LOOKS
        )
        for each in map(waiting.__getitem__, ready):
            if (failure := each.advance()) is not None:
                each.close()
                self._followed.remove(each)
                ended.append((each.job, failure))
        return ended

    def save_and_stop(self) -> None:
        for each in self._followed:
            each.fetch_last_news()

    def close(self) -> None:
        for each in self._followed:
            each.close()
        ray.shutdown()


def _connect(address: str) -> None:
    try:
        if address != "auto":
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("an address is HOST:PORT, or auto")
            # Ray itself would keep trying for many minutes.
            socket.create_connection((parts.hostname, parts.port), SECONDS_TO_ANSWER).close()
        # Ray puts the working folder first on its workers' path.
        with chdir(ROOT if has_namesakes(Path.cwd()) else Path.cwd()):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError, RayError) as error:
        raise UserError(f"--ray {address}: cannot join the cluster: {error}") from None


def _has_node_for(cpus: int, gpus: float) -> bool:
    offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return any(each.get("CPU", 0) >= cpus and each.get("GPU", 0) >= gpus for each in offers)


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
