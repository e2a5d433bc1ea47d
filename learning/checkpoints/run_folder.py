"""A run's folder: config.yaml, metrics.jsonl and checkpoints/."""

import json
import math
import re
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.errors import cannot
from environment.common.output import warn
from environment.common.yaml_files import to_yaml
from learning.files import checkpoint
from learning.files.folder_lock import FolderLock
from learning.settings import Config, RunSettings


class RunFolder:
    """While it is open, no other process can write to it."""

    def __init__(self, path: Path, is_new: bool = False) -> None:
        self.path, self.checkpoints = path, path / "checkpoints"
        self._metrics = path / "metrics.jsonl"
        self._lock = FolderLock(path)
        with cannot("write to", path), ExitStack() as undo:
            undo.callback(self.close)
            self.checkpoints.mkdir(exist_ok=True)
            if is_new:
                # Again under the lock: another process may have come and gone meanwhile.
                self.require_unused(path)
            for left_by_a_crash in self.checkpoints.glob(".*.pt.partial"):
                left_by_a_crash.unlink()
            undo.pop_all()

    @staticmethod
    def holding(file: Path) -> Path | None:
        """The run folder that a checkpoint lies in, if any."""
        parent = file.parent if file.parent.name == "checkpoints" else file.parent.resolve()
        return parent.parent if parent.name == "checkpoints" else None

    @staticmethod
    def require_unused(path: Path) -> None:
        with cannot("write to", path):
            has_run = (path / "checkpoints" / "latest.pt").exists()
            ours = [path / "config.yaml", path / "metrics.jsonl", *path.glob("checkpoints/*.pt")]
            in_the_way = path if path.is_file() else next(filter(Path.exists, ours), None)
        if has_run:
            raise UserError(
                f"{path} already holds a run. Use --resume, or choose another --run-dir."
            )
        if in_the_way:
            raise UserError(f"{in_the_way} is in the way: choose another --run-dir.")

    @staticmethod
    def claim_default_path(config: Config) -> Path:
        """A new, empty folder, also where several runs start in the same second."""
        run = config[RunSettings]
        names = (run.env_name, run.exp_name, f"seed{run.seed}", time.strftime("%Y%m%d-%H%M%S"))
        safe = (re.sub(r"[^\w.-]+", "_", name).encode()[:60] for name in names if name)
        stem = b"-".join(safe).decode(errors="ignore")
        for number in range(1, 10_000):
            path = Path("runs", stem + (f"-{number}" if number > 1 else ""))
            with cannot("write to", path), suppress(FileExistsError):
                path.mkdir(parents=True)
                return path
        raise UserError("No folder can be made under runs/: choose a --run-dir.")

    def write_config(self, config: Config) -> None:
        checkpoint.write_atomically(self.path / "config.yaml", to_yaml(config.to_dict()).encode())

    def write_metrics(self, lines: Iterable[dict[str, Any]]) -> None:
        """Replace the log."""
        checkpoint.write_atomically(self._metrics, "".join(map(_json_line, lines)).encode())

    def append_metrics(self, line: dict[str, Any]) -> None:
        self._lock.require_held()
        with cannot("write", self._metrics), self._metrics.open("a", encoding="utf-8") as file:
            file.write(_json_line(line))

    def save(self, state: dict[str, Any], names: Iterable[str]) -> None:
        # Straight to the file: with a replay, a copy in memory would double the peak.
        for name in names:
            self._lock.require_held()
            checkpoint.write_atomically(
                self.checkpoints / f"{name}.pt", lambda file: checkpoint.dump(state, file)
            )

    def discard(self) -> None:
        """Remove a run that has not trained, so that a corrected command can have its folder."""
        self._lock.require_held()
        with suppress(OSError):
            for name in ("checkpoints/latest.pt", "config.yaml", "metrics.jsonl"):
                (self.path / name).unlink(missing_ok=True)
            self.checkpoints.rmdir()

    def close(self) -> None:
        self._lock.close()


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    """A run's log. Lines that are damaged, as by a crash, are skipped with a warning."""
    path = folder / "metrics.jsonl"
    with cannot("read", path):
        texts = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    lines, damaged = [], []
    for number, text in enumerate(texts, 1):
        try:
            line = json.loads(text)
            line["step"] = int(line["step"])
            lines.append({name: x for name, x in line.items() if isinstance(x, int | float)})
        except (ValueError, KeyError, TypeError, OverflowError):
            damaged += [number] * bool(text.strip())
    if damaged:
        more = f", and {len(damaged) - 1:,} more" * (len(damaged) > 1)
        warn(f"{path} is damaged: skipping line {damaged[0]}{more}.")
    return lines


def _json_line(line: dict[str, Any]) -> str:
    return json.dumps({name: value for name, value in line.items() if math.isfinite(value)}) + "\n"
