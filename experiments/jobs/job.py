"""A job as plain data, and what its folder says about it."""

import functools
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import cloudpickle

from environment import UserError
from environment.adapters.importing import GIVEN
from environment.common.paths import shipped_agent, user_path
from environment.common.settings import flag
from experiments.jobs.settings import RunnerSettings
from experiments.records import as_recorded, read_record, write_record
from learning.checkpoints.resuming import differences
from learning.checkpoints.run_folder import RunFolder
from learning.config import input_files
from learning.config.configuration import CHANGEABLE_ON_RESUME, restore_config
from learning.files import checkpoint
from learning.files.folder_lock import require_held

RECORD, RESULT, SCORES, LOG = "job.json", "result.json", "evaluation.json", "log.txt"
LATEST = "checkpoints/latest.pt"
FREE_TO_CHANGE = {*CHANGEABLE_ON_RESUME} - {"num_env_steps", "early_stop_patience", "save_interval"}
_LONGEST_NAME, _LOG_TAIL = 80, 16_384


@dataclass(frozen=True)
class Job:
    """Train a run in `folder` and score it, or only score the checkpoint `settings["agent"]`."""

    name: str
    folder: Path
    settings: dict[str, Any]
    """A whole run's; beside `agent`, those of the game alone. Paths are absolute."""
    test: dict[str, Any]
    """The online test's settings."""
    plugins: tuple[str, ...]
    given: bytes = b""
    """The callables that no module holds, pickled for the job's process. They are never stored."""
    scored_on: Literal["eval", "validation", "both"] = "eval"
    """The peers that it plays after training. With `validation`, evaluation peers are never met."""

    @classmethod
    def of(
        cls,
        name: str,
        folder: Path,
        settings: Mapping[str, Any],
        runner: RunnerSettings,
        plugins: Iterable[str],
        **test: Any,
    ) -> Self:
        """With the runner's hardware and absolute paths. Every input must exist."""
        paths = {key: settings[key] for key in input_files.PATH_SETTINGS if settings.get(key)}
        settings = {**settings, **{key: _absolute(path) for key, path in paths.items()}}
        for path in input_files.named_paths(settings):
            input_files.files_at(path)
        modules = tuple(_absolute(each) if each.endswith(".py") else each for each in plugins)
        return cls(
            name, folder, settings | runner.hardware(settings), test, modules, _pickled_given()
        )

    @property
    def identity(self) -> dict[str, Any]:
        """The settings that decide its outcome, with each file's digest for its path."""
        kept = {name: value for name, value in self.settings.items() if name not in FREE_TO_CHANGE}
        digests = {path: input_files.digest(path) for path in input_files.named_paths(kept)}
        return dict(input_files.moved(as_recorded(kept), digests))

    @property
    def scoring(self) -> dict[str, Any]:
        return as_recorded(self.test | {"eval_repeats": self.settings.get("eval_repeats")})

    @property
    def is_finished(self) -> bool:
        result = read_record(self.folder / RESULT)
        scores, run = read_record(self.folder / SCORES), self._stored_run()
        if result.get("scoring") != self.scoring or not scores:
            return False
        if run and self.scored_on != "eval" and "validation" not in result:
            return False
        # A resume by hand leaves other scores, or a checkpoint that these are not of.
        wanted = scores.get("step"), self.scoring["eval_repeats"]
        return not run or (run["step"], run["config"]["eval_repeats"]) == wanted

    def check_folder(self) -> None:
        """Refuse a folder that holds other work."""
        wanted, stored = self.identity, read_record(self.folder / RECORD).get("identity")
        if stored is None:
            RunFolder.require_unused(self.folder)
            return
        for name, value in wanted.items():
            # Older records have a robot's path in place of its digest.
            if stored.get(name, value) not in (value, self.settings[name]) and self._has_begun:
                raise UserError(
                    f"{self.folder} was started with another {flag(name)}. Choose a new "
                    "--run-dir, or delete that folder to have it run again."
                )
        if run := self._stored_run():
            asked, found = _without_paths(self.settings), _without_paths(run["config"])
            for name in differences(restore_config(self.settings), run):
                is_free = name in FREE_TO_CHANGE or name == "save_interval"
                if not is_free and asked.get(name) != found.get(name):
                    raise UserError(
                        f"{self.folder} was trained on by hand, with another {flag(name)}, so it "
                        "is not this command's run any more. Move it away to have it run again."
                    )

    def check_record(self) -> None:
        """Refuse to start if an input was replaced while the job waited."""
        recorded = read_record(self.folder / RECORD).get("identity", {})
        for name, value in self.identity.items():
            if recorded.get(name, value) != value:
                raise UserError(f"{flag(name)} has changed since the command began.")

    def prepare_folder(self) -> None:
        """Record the job, and tell a run whose inputs have moved where they are now."""
        paths = input_files.named_paths(self.settings)
        before = read_record(self.folder / RECORD).get("paths")
        moves = {old: new for old, new in zip(before or (), paths, strict=False) if old != new}
        input_files.follow_moves(self.folder, moves)
        require_held(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self.is_finished:
            (self.folder / RESULT).unlink(missing_ok=True)
        self.write(RECORD, {"identity": self.identity, "paths": paths})

    def write(self, name: str, content: dict[str, Any]) -> None:
        write_record(self.folder / name, content)

    def scores(self) -> dict[str, Any]:
        """A finished job's evaluation.json, with a self-play agent's `own_partners`, and the
        means on `validation` peers if it played them."""
        return read_record(self.folder / SCORES) | read_record(self.folder / RESULT)

    def share_done(self) -> float:
        with suppress(OSError, ValueError, LookupError), self._metrics.open("rb") as file:
            file.seek(max(self._metrics.stat().st_size - _LOG_TAIL, 0))
            step = re.findall(rb'{"step": (\d+),', file.read())[-1]
            return float(min(int(step) / self.settings["num_env_steps"], 0.99))
        return 0.0

    def _stored_run(self) -> dict[str, Any]:
        """The `config`, `spec` and `step` of the latest checkpoint, if there is one to read."""
        with suppress(OSError, UserError):
            return _summary(self.folder / LATEST, input_files.stamp(self.folder / LATEST))
        return {}

    @property
    def _metrics(self) -> Path:
        return self.folder / "metrics.jsonl"

    @property
    def _has_begun(self) -> bool:
        return any((self.folder / name).exists() for name in (LATEST, RESULT))


def short_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def folder_name(name: str) -> str:
    """Safe on any file system, and different for different names."""
    plain = re.sub(r"[^A-Za-z0-9_.=+-]+", "-", name).strip(".-")[:_LONGEST_NAME]
    return plain if plain == name.replace(" ", "-") else f"{plain}-{short_digest(name)[:6]}"


@functools.cache
def _summary(file: Path, version: object) -> dict[str, Any]:
    state = checkpoint.read(file)
    return {name: state[name] for name in ("config", "spec", "step")}


def _without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """Inputs are compared by their content, in a job's identity."""
    blanks = dict.fromkeys(input_files.named_paths(settings), "")
    return as_recorded(input_files.moved(settings, blanks))


def _absolute(path: str) -> str:
    return str((shipped_agent(path) or user_path(path)).resolve())


def _pickled_given() -> bytes:
    try:
        return bytes(cloudpickle.dumps(GIVEN)) if GIVEN else b""
    except Exception as error:
        raise UserError(
            f"The functions {', '.join(GIVEN)} cannot be sent to the runs' processes: {error}"
        ) from None
