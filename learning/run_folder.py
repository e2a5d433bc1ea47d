"""A run's folder: config.yaml, metrics.jsonl and checkpoints/."""

import json
import math
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock

from environment import UserError
from environment.common.yaml_files import to_yaml
from learning import checkpoint
from learning.config import Config
from learning.run_settings import RunSettings


class RunFolder:
    """While it is open, no other process can write to it."""

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoints = path, path / "checkpoints"
        self._metrics = path / "metrics.jsonl"
        self._lock = filelock.FileLock(path / ".lock")
        try:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise UserError(f"Another process is training in {path}.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {path}: {error.strerror}.") from None

    @staticmethod
    def require_unused(path: Path) -> None:
        if (path / "config.yaml").exists() or (path / "checkpoints" / "latest.pt").exists():
            raise UserError(
                f"{path} already holds a run. Use --resume, or choose another --run-dir."
            )
        if path.exists() and (not path.is_dir() or (path / "metrics.jsonl").exists()):
            raise UserError(f"{path} is in the way: choose another --run-dir.")

    @staticmethod
    def default_path(config: Config) -> Path:
        run = config[RunSettings]
        names = (run.env_name, run.exp_name, f"seed{run.seed}", time.strftime("%Y%m%d-%H%M%S"))
        stem = "-".join(re.sub(r"[^\w.-]+", "_", name)[:60] for name in names if name)
        candidates = (Path("runs", stem + (f"-{n}" if n > 1 else "")) for n in range(1, 10_000))
        return next(path for path in candidates if not path.exists())

    def write_config(self, config: Config) -> None:
        checkpoint.write_atomically(self.path / "config.yaml", to_yaml(config.to_dict()).encode())

    def write_metrics(self, lines: Iterable[dict[str, Any]]) -> None:
        """Replace the log."""
        checkpoint.write_atomically(self._metrics, "".join(map(_json_line, lines)).encode())

    def append_metrics(self, line: dict[str, Any]) -> None:
        try:
            with self._metrics.open("a", encoding="utf-8") as file:
                file.write(_json_line(line))
        except OSError as error:
            raise UserError(f"Cannot write {self._metrics}: {error.strerror}.") from None

    def save(self, state: dict[str, Any], names: Iterable[str]) -> None:
        content = checkpoint.serialise(state)
        for name in names:
            checkpoint.write_atomically(self.checkpoints / f"{name}.pt", content)

    def close(self) -> None:
        self._lock.release()


def read_metrics(folder: Path) -> list[dict[str, Any]]:
    """A run's log. A last line that was cut short, as by a crash, is left out."""
    path = folder / "metrics.jsonl"
    try:
        texts = path.read_text(encoding="utf-8-sig", errors="replace").strip().splitlines()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    lines = []
    for number, text in enumerate(texts, 1):
        try:
            line = json.loads(text)
            line["step"] = int(line["step"])
            lines.append(line)
        except (ValueError, KeyError, TypeError):
            if text.strip() and number < len(texts):
                raise UserError(f"{path} is damaged at line {number}.") from None
    return lines


def _json_line(line: dict[str, Any]) -> str:
    return json.dumps({name: value for name, value in line.items() if math.isfinite(value)}) + "\n"
