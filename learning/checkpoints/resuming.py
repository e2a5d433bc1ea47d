"""What a resume goes on with: a checkpoint, an edited config.yaml, and then flags."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.output import warn
from environment.common.settings import flag
from environment.common.yaml_files import read_yaml, to_yaml
from environment.pictures import find_pictures
from learning.checkpoints.run_folder import RunFolder
from learning.config.configuration import continued_config, restore_config
from learning.config.input_files import Moves, fingerprint, moved, require_unchanged, reread_paths
from learning.files import checkpoint
from learning.files.migrations import upgrade
from learning.settings import Config

_MOVABLE = ("pool_file", "low_level_policy", "robot")


def read_run(file: Path) -> dict[str, Any]:
    saved = checkpoint.read(file)
    if "collector" not in saved:
        raise UserError(f"{file} holds an agent without its run: use --init-from.")
    return saved


def plan_resume(file: Path, flags: Mapping[str, Any]) -> tuple[Config, dict[str, Any], Moves]:
    """The settings, the checkpoint with its inputs' present paths, and how those have moved."""
    saved = read_run(file)
    home, latest = RunFolder.holding(file), saved
    if home and file.name != "latest.pt":
        # config.yaml was written from the latest settings, which earlier resumes may have changed.
        latest = {}
        with suppress(UserError):
            latest = read_run(file.with_name("latest.pt"))
    if not (home and latest):
        return _with_changes(saved, flags)
    try:
        edits = edited_settings(home, latest)
    except UserError as error:
        raise _edit_refused(home, error) from None
    try:
        plan = _with_changes(saved, edits | dict(flags))
    except UserError as error:
        if not edits:
            raise
        raise _edit_refused(home, error) from None
    if edits:
        sources = (
            f"{flag(name)}{' (overruled by the command)' * (name in flags)}" for name in edits
        )
        warn(f"{home / 'config.yaml'} was edited, and counts as {', '.join(sources)}.")
    return plan


def differences(config: Config, saved: Mapping[str, Any]) -> list[str]:
    """The settings in which a checkpoint is not a run of `config`. One of an earlier release may
    have what a default meant then."""
    wanted, stored = config.to_dict(), restore_config(saved["config"]).to_dict()
    then = {name: wanted[name] for group in config.groups for name in group.changed()}
    upgrade({"config": then, "spec": saved["spec"]})
    sides = (max(each.planes[1:]) for each in find_pictures(saved["spec"]["observation"]))
    if max(sides, default=0) <= (wanted.get("picture_size") or 0):
        then["picture_size"] = None  # It would have shrunk nothing.
    return [name for name, x in wanted.items() if stored.get(name) not in (x, then.get(name, x))]


def edited_settings(folder: Path, latest: Mapping[str, Any]) -> dict[str, Any]:
    """Those in which the folder's config.yaml differs from the content of its latest.pt."""
    file, stored = folder / "config.yaml", latest["config"]
    with suppress(OSError):
        if not file.exists() or file.read_bytes() == to_yaml(stored).encode():
            return {}
    written = read_yaml(file)
    upgrade({"config": written, "spec": latest["spec"]})
    before = restore_config(stored).to_dict()
    after = restore_config({"env_name": stored["env_name"], **written}).to_dict()
    unknown = {name: written[name] for name in written.keys() - after.keys() - stored.keys()}
    return {name: value for name, value in after.items() if before.get(name) != value} | unknown


def follow_changes(
    saved: dict[str, Any], changes: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """Take new places of a run's inputs out of a resume's `changes`, and check what lies there.
    Gives the checkpoint with the new paths, the other changes, and the moves."""
    stored, changes, moves = saved["config"], dict(changes), dict[str, str]()
    for name in (name for name in _MOVABLE if name in changes and stored.get(name)):
        old, new = (
            {name: restore_config(stored | values).to_dict()[name]}
            for values in ({}, {name: changes[name]})
        )
        found = dict(zip(reread_paths(old), reread_paths(new), strict=False))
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
            for path in dict.fromkeys(reread_paths(stored))
        ]
    saved = moved(saved | {"inputs": [(path, value or "?") for path, value in known]}, moves)
    require_unchanged(saved["inputs"])
    return saved, changes, moves


def _unnamed(value: Any) -> Any:
    """A checkpoint peer is by default called by its path, so a move may rename it."""
    if isinstance(value, dict):
        kept = value.keys() - ({"name"} if value.get("checkpoint") or value.get("clone") else set())
        return {key: _unnamed(value[key]) for key in kept}
    return list(map(_unnamed, value)) if isinstance(value, list | tuple) else value


def _with_changes(
    saved: dict[str, Any], changes: Mapping[str, Any]
) -> tuple[Config, dict[str, Any], Moves]:
    saved, changes, moves = follow_changes(saved, changes)
    return continued_config(saved, changes), saved, moves


def _edit_refused(home: Path, error: UserError) -> UserError:
    return UserError(
        f"{home / 'config.yaml'} was edited. {error} To resume, undo the edit or delete that file."
    )
