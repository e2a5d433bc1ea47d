"""A job in a scratch folder on another machine, whose files travel as bytes."""

import dataclasses
import os
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from environment import UserError
from experiments.jobs.job import LATEST, RESULT, Job
from experiments.jobs.work import perform
from learning.config import input_files
from learning.files.checkpoint import write_atomically
from learning.files.folder_lock import require_held

SECONDS_BETWEEN_NEWS = 2


@dataclass(frozen=True)
class Luggage:
    own: dict[str, bytes]
    """The job's folder so far, by relative path."""
    needed: dict[str, bytes]
    """Its inputs and plugin files, by absolute path."""

    @classmethod
    def of(cls, job: Job) -> "Luggage":
        named = [
            file
            for path in input_files.named_paths(job.settings)
            for file in input_files.files_at(path)
        ]
        files = input_files.run_files(job.folder)
        return cls(
            {file.relative_to(job.folder).as_posix(): file.read_bytes() for file in files},
            {str(file): file.read_bytes() for file in {*named, *map(Path, _plugin_files(job))}},
        )


@dataclass(frozen=True)
class News:
    changed: dict[str, bytes]
    removed: list[str]
    failure: str | None
    """None while the job runs, and empty if it ended well."""

    def apply_to(self, folder: Path) -> None:
        """In such an order that the folder can be resumed at any moment."""
        # A log never lags behind latest.pt, and a folder without that file holds no run at all.
        is_new = not (folder / LATEST).exists()
        ranks = {LATEST: -1 if is_new else 1, RESULT: 2}
        order = sorted(self.changed, key=lambda name: ranks.get(name, 0))
        require_held(folder / LATEST)
        _unpack({name: self.changed[name] for name in order}, folder)
        for name in self.removed:
            _within(folder, name).unlink(missing_ok=True)


class RemoteJob:
    """It has a process to itself, and trains in a thread so that it can answer meanwhile."""

    def ready(self) -> None:
        """Answers once the job has its resources. Only then is the luggage packed."""

    def begin(self, job: Job, luggage: Luggage) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="rapport-", ignore_cleanup_errors=True)
        root = Path(self._scratch.name).resolve()
        self._folder = root / job.folder.name
        self._folder.mkdir()

        def here(path: str) -> str:
            whole = Path(os.path.normpath(Path(root.anchor, path)))  # No `..` leads out.
            return str(Path(".inputs", *whole.parts[1:]))

        _unpack(luggage.own, self._folder)
        _unpack({here(path): content for path, content in luggage.needed.items()}, root)
        moves = {path: str(root / here(path)) for path in input_files.named_paths(job.settings)}
        input_files.follow_moves(self._folder, moves)
        self._back = {new: old for old, new in moves.items()}
        self._sent = {name: input_files.stamp(self._folder / name) for name in luggage.own}
        plugins = input_files.moved(
            job.plugins, {p: str(root / here(p)) for p in _plugin_files(job)}
        )
        job = dataclasses.replace(
            job,
            folder=self._folder,
            settings=input_files.moved(job.settings, moves),
            plugins=plugins,
        )
        self._outcome: list[str] = []
        self._thread = threading.Thread(
            target=lambda: self._outcome.append(perform(job)), daemon=True
        )
        self._thread.start()

    def news(self, is_last: bool = False) -> News:
        self._thread.join(0 if is_last else SECONDS_BETWEEN_NEWS)
        failure = self._outcome[0] if self._outcome else None
        files = {
            file.relative_to(self._folder).as_posix(): file
            for file in input_files.run_files(self._folder)
            if file.name != RESULT or failure == ""
        }
        changed = {}
        for name, file in files.items():
            # The run may have removed a checkpoint that is no longer among its best.
            with suppress(FileNotFoundError, UserError):
                if (stamp := input_files.stamp(file)) != self._sent.get(name):
                    changed[name] = input_files.read_moved(file, self._back)
                    self._sent[name] = stamp
        removed = [name for name in list(self._sent) if name not in files and self._sent.pop(name)]
        if is_last or failure is not None:
            with suppress(OSError):
                # Out of reach of a run that is still writing.
                self._folder.rename(self._folder.with_name(".ended"))
            self._scratch.cleanup()
        return News(changed, removed, failure)


def _plugin_files(job: Job) -> list[str]:
    return [name for name in job.plugins if name.endswith(".py")]


def _unpack(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        path = _within(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)


def _within(folder: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise UserError(f"The file {name!r} would lie outside {folder}.")
    return folder / name
