"""The files that settings name. They are known by their content, so that they can move."""

import functools
import hashlib
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.yaml_files import read_yaml, to_yaml
from learning import checkpoint
from learning.algo.vbpe import DATA_FILE
from learning.pretrained import OPPONENT_ID

PATH_SETTINGS = (
    *("agent", "init_from", "distil_from", "low_level_policy"),
    *("pretrained_policy_dir", "pretrained_encoder_dir", "load_data_dir"),
)

Moves = Mapping[str, str]
"""From each old path to the new one."""


def named_paths(settings: Mapping[str, Any]) -> list[str]:
    pools = (settings.get("pool_file") or {}).values()
    peers = [peer["checkpoint"] for pool in pools for peers in pool or () for peer in peers]
    return [path for path in (*map(settings.get, PATH_SETTINGS), *peers) if path]


def files_at(path: str) -> list[Path]:
    """What a run may read there."""
    if OPPONENT_ID in path:
        paths = (Path(path.replace(OPPONENT_ID, str(number))) for number in itertools.count())
        found = [next(paths), *itertools.takewhile(Path.exists, paths)]
        return [checkpoint.locate(each) for each in found]
    data = Path(path, DATA_FILE)
    return [checkpoint.locate(path), *[data] * data.is_file()]


def digest(path: str) -> str:
    return "+".join(_digest(file, file.stat().st_mtime_ns) for file in files_at(path))


def moved(value: Any, moves: Moves) -> Any:
    """Plain data with its paths changed, those within JSON texts too."""
    if isinstance(value, dict):
        return {key: moved(item, moves) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(moved(item, moves) for item in value)
    if isinstance(value, str) and value.startswith("[{"):
        for old, new in moves.items():
            value = value.replace(json.dumps(old), json.dumps(new))
    return moves.get(value, value) if isinstance(value, str) else value


def read_moved(file: Path, moves: Moves) -> bytes:
    """A file of a run folder, as it would be had the run's inputs lain at the new paths."""
    if moves and file.parent.name == "checkpoints" and file.suffix == ".pt":
        return checkpoint.serialise(moved(checkpoint.read(file), moves))
    if moves and file.name == "config.yaml":
        return to_yaml(moved(read_yaml(file), moves)).encode()
    if moves and file.name == "evaluation.json":
        return f"{json.dumps(moved(json.loads(file.read_bytes()), moves))}\n".encode()
    return file.read_bytes()


def follow_moves(folder: Path, moves: Moves) -> None:
    for file in run_files(folder) if moves else ():
        checkpoint.write_atomically(file, read_moved(file, moves))


def run_files(folder: Path) -> list[Path]:
    """All but locks and half-written files. latest.pt is first: the others are never behind it."""
    files = [file for file in folder.rglob("[!.]*") if file.is_file()]
    return sorted(files, key=lambda file: file.name != "latest.pt")


@functools.cache
def _digest(file: Path, modified: int) -> str:
    try:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None
