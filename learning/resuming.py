"""What a resume goes on with: a checkpoint, an edited config.yaml, and then flags."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.settings import flag
from environment.pictures import find_pictures
from learning import checkpoint
from learning.config import Config
from learning.configuration import continued_config, restore_config
from learning.input_checks import follow_changes
from learning.input_files import Moves
from learning.migrations import upgrade
from learning.monitor.progress import warn
from learning.run_folder import RunFolder, edited_settings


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


def _with_changes(
    saved: dict[str, Any], changes: Mapping[str, Any]
) -> tuple[Config, dict[str, Any], Moves]:
    saved, changes, moves = follow_changes(saved, changes)
    return continued_config(saved, changes), saved, moves


def _edit_refused(home: Path, error: UserError) -> UserError:
    return UserError(
        f"{home / 'config.yaml'} was edited. {error} To resume, undo the edit or delete that file."
    )
