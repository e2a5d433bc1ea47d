"""The files that settings name. They are known by their content, so that they can move, and so
that a run notices when one is replaced."""

import functools
import hashlib
import itertools
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.errors import cannot
from environment.common.output import warn
from environment.common.yaml_files import read_yaml, to_yaml
from environment.pools.pool_files import is_clone_file
from learning.algo.pretrained import OPPONENT_ID
from learning.algo.vbpe import DATA_FILE
from learning.files import checkpoint

PATH_SETTINGS = (
    *("agent", "init_from", "distil_from", "low_level_policy"),
    *("pretrained_policy_dir", "pretrained_encoder_dir", "load_data_dir"),
)

_IN_MJCF = re.compile(r"""\b(file\w*|meshdir|texturedir|assetdir)\s*=\s*["']([^"']*)["']""")

Fingerprints = list[tuple[str, str]]
"""Each of `reread_paths`, with a digest of its content."""
Moves = Mapping[str, str]
"""From each old path to the new one."""


def named_paths(settings: Mapping[str, Any]) -> list[str]:
    """Studies store this list, so new kinds of path go at its end."""
    paths = (*map(settings.get, PATH_SETTINGS), *peer_paths(settings), *robot_paths(settings))
    return [path for path in paths if path]


def peer_paths(settings: Mapping[str, Any]) -> list[str]:
    pools = (settings.get("pool_file") or {}).values()
    listed = (peer for pool in pools for peers in pool or () for peer in peers)
    paths = (peer["clone" if is_clone_file(peer.get("clone")) else "checkpoint"] for peer in listed)
    return [path for path in paths if path]


def robot_paths(settings: Mapping[str, Any]) -> list[str]:
    """Empty for a robot that is known by its name."""
    return [settings["robot"]] if is_robot(str(settings.get("robot"))) else []


def is_robot(path: str) -> bool:
    return path.lower().endswith(".xml")


def files_at(path: str) -> list[Path]:
    """What a run may read there."""
    if is_robot(path):
        return _model_files(Path(path))
    if OPPONENT_ID in path:
        paths = (Path(path.replace(OPPONENT_ID, str(number))) for number in itertools.count())
        found = [next(paths), *itertools.takewhile(Path.exists, paths)]
        return [checkpoint.locate(each) for each in found]
    data = Path(path, DATA_FILE)
    return [checkpoint.locate(path), *[data] * data.is_file()]


def digest(path: str) -> str:
    return "+".join(_digest(file, stamp(file)) for file in files_at(path))


def stamp(file: Path) -> tuple[int, ...]:
    """It changes when the file is written or replaced."""
    status = file.stat()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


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
    """latest.pt is last, so a resume that is cut short here can be repeated."""
    for file in reversed(run_files(folder)) if moves else ():
        content = None
        if file.suffix == ".pt" or file.name in ("config.yaml", "evaluation.json"):
            with suppress(ValueError):  # A damaged file is for its reader to report.
                content = read_moved(file, moves)
        if content:
            checkpoint.write_atomically(file, content)


def run_files(folder: Path) -> list[Path]:
    """All but locks and half-written files. latest.pt is first: the others are never behind it."""
    files = [file for file in folder.rglob("[!.]*") if file.is_file()]
    return sorted(files, key=lambda file: file.name != "latest.pt")


def _model_files(model: Path) -> list[Path]:
    """A MuJoCo model, with the files that it includes, its meshes and its textures."""
    if not model.is_file():
        raise UserError(f"--robot: there is no file {model}.")
    files, folders, names = [model], [""], list[tuple[Path, str]]()
    for file in files:  # It grows meanwhile.
        if is_robot(file.name):
            for key, value in _IN_MJCF.findall(file.read_text(errors="replace")):
                if key.endswith("dir"):
                    folders.append(value)
                else:
                    names += [(model.parent, value), (file.parent, value)]
            paths = (base / folder / name for base, name in names for folder in folders)
            found = dict.fromkeys(Path(os.path.normpath(path)) for path in paths)
            files += [each for each in found if each not in files and each.is_file()]
    return files


@functools.cache
def _digest(file: Path, version: object) -> str:
    with cannot("read", file), file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def fingerprints(settings: Mapping[str, Any]) -> Fingerprints:
    return [(path, _fingerprint(path)) for path in dict.fromkeys(reread_paths(settings))]


def replaced(known: Fingerprints) -> list[str]:
    """The paths that now hold something else, or nothing."""
    return [path for path, before in known if fingerprint(path) != before]


def require_unchanged(known: Fingerprints) -> None:
    for path in replaced(known):
        fate = "has been replaced" if fingerprint(path) else "is gone or unreadable"
        setting = "--robot" if is_robot(path) else "--pool-file (or --low-level-policy)"
        raise UserError(
            f"This run began with {path}, which {fate}. Put it back, or resume with a {setting} "
            "that says where it is now. To train with another, start a new run with --init-from."
        )


def notes_on_inputs(state: Mapping[str, Any]) -> list[str]:
    """For a test of this checkpoint, which plays whatever lies at the paths now."""
    return [
        f"{path} has been replaced since the run was trained: new scores use the new one."
        for path in replaced(state.get("inputs", []))
        if fingerprint(path)
    ]


def warn_of_inputs(source: Path) -> None:
    for note in notes_on_inputs(checkpoint.read(checkpoint.locate(source))):
        warn(note)


def reread_paths(settings: Mapping[str, Any]) -> list[str]:
    """Those that a run reads again whenever it makes environments."""
    paths = (*peer_paths(settings), settings.get("low_level_policy"), *robot_paths(settings))
    return [path for path in paths if path]


def fingerprint(path: str) -> str | None:
    """None if nothing there can be read."""
    with suppress(UserError, OSError):
        return _fingerprint(path)
    return None


def _fingerprint(path: str) -> str:
    if is_robot(path) or is_clone_file(path):
        return digest(path)
    file = checkpoint.locate(path)
    return _weights_digest(file, stamp(file))


@functools.cache
def _weights_digest(file: Path, version: object) -> str:
    return weights_digest(checkpoint.read(file))


def weights_digest(state: Mapping[str, Any]) -> str:
    """Not the file's: the same policy may be saved again, or without the rest of its run."""
    total = hashlib.sha256(str(state.get("member", "")).encode())
    for _, weights in sorted(state.get("policy", {}).items()):
        total.update(weights.numpy().tobytes())
    return total.hexdigest()
