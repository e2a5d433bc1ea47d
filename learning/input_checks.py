"""Whether the peers, low-level policy and robot of a run are still those that it began with."""

import functools
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.settings import flag
from learning import checkpoint
from learning.configuration import restore_config
from learning.input_files import digest, is_robot, moved, peer_paths, robot_paths, stamp
from learning.monitor.progress import warn

Fingerprints = list[tuple[str, str]]
"""Each path that a run reads again whenever it makes environments, with a digest of its content."""

_SETTINGS = ("pool_file", "low_level_policy", "robot")


def fingerprints(settings: Mapping[str, Any]) -> Fingerprints:
    return [(path, _fingerprint(path)) for path in dict.fromkeys(_paths(settings))]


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


def follow_changes(
    saved: dict[str, Any], changes: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """Take new places of a run's inputs out of a resume's `changes`, and check what lies there.
    Gives the checkpoint with the new paths, the other changes, and the moves."""
    stored, changes, moves = saved["config"], dict(changes), dict[str, str]()
    for name in (name for name in _SETTINGS if name in changes and stored.get(name)):
        old, new = (
            {name: restore_config(stored | values).to_dict()[name]}
            for values in ({}, {name: changes[name]})
        )
        found = dict(zip(_paths(old), _paths(new), strict=False))
        if _unnamed(moved(old, found)) == _unnamed(new):
            moves |= {before: after for before, after in found.items() if before != after}
            if moved(old, found) != new:
                warn(f"The peers keep their names: {flag(name)} only says where they are now.")
            del changes[name]
    known = saved.get("inputs")
    if known is None:
        # Older checkpoints have none, so what lies at the old place, or else the new, is trusted.
        known = [
            (path, fingerprint(path) or fingerprint(moves.get(path, path)))
            for path in dict.fromkeys(_paths(stored))
        ]
    saved = moved(saved | {"inputs": [(path, value or "?") for path, value in known]}, moves)
    require_unchanged(saved["inputs"])
    return saved, changes, moves


def _paths(settings: Mapping[str, Any]) -> list[str]:
    paths = (*peer_paths(settings), settings.get("low_level_policy"), *robot_paths(settings))
    return [path for path in paths if path]


def _unnamed(value: Any) -> Any:
    """A checkpoint peer is by default called by its path, so a move may rename it."""
    if isinstance(value, dict):
        kept = value.keys() - ({"name"} if value.get("checkpoint") else set())
        return {key: _unnamed(value[key]) for key in kept}
    return list(map(_unnamed, value)) if isinstance(value, list | tuple) else value


def fingerprint(path: str) -> str | None:
    """None if nothing there can be read."""
    with suppress(UserError, OSError):
        return _fingerprint(path)
    return None


def _fingerprint(path: str) -> str:
    if is_robot(path):
        return digest(path)
    file = checkpoint.locate(path)
    return _weights_digest(file, stamp(file))


@functools.cache
def _weights_digest(file: Path, version: object) -> str:
    """Not the file's: the same policy may be saved again, or without the rest of its run."""
    state = checkpoint.read(file)
    total = hashlib.sha256(str(state.get("member", "")).encode())
    for _, weights in sorted(state.get("policy", {}).items()):
        total.update(weights.numpy().tobytes())
    return total.hexdigest()
