"""`rapport time-aware`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.flags import add_flags
from environment.common.paths import user_path
from environment.common.settings import flag
from evaluation.time_aware.keyboard import play_by_keys
from experiments.commands.shared import new_parser
from experiments.time_aware.pipeline import POLICY, train_time_aware
from experiments.time_aware.plan import GROUPS
from learning.checkpoints.trained import Trained
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups


def main(words: Sequence[str]) -> int:
    parser = new_parser(
        "time-aware",
        "--env-name NAME --run-dir DIR [flags]\n       %(prog)s --play DIR",
        "Train a policy that finishes a task on any schedule, in five stages, and test "
        "it; the same command again continues. A training flag serves every stage in which it has "
        "an effect. Crane and the arm tasks have their own defaults: see docs/time-aware.md.",
        words,
    )
    parser.add_argument("--run-dir", metavar="DIR", help="Gets a folder for each stage.")
    parser.add_argument(
        "--play",
        metavar="DIR|CHECKPOINT",
        help="Watch a finished policy in a window, and change its ratio with the arrow keys. "
        "Only the task's own flags apply.",
    )
    add_flags(parser, [*GROUPS, *all_groups()], ALIASES)
    options = parser.parse(words)
    plugins, run_dir, source = (options.pop(name) for name in ("plugin", "run_dir", "play"))
    if source is not None:
        _play(user_path(source), options | ({"run_dir": run_dir} if run_dir else {}))
        return 0
    if "env_name" not in options or not run_dir:
        raise UserError(
            "--env-name and --run-dir are needed, such as --env-name Crane --run-dir x."
        )
    stopped_by = train_time_aware(run_dir=run_dir, plugins=plugins, **options)
    return 128 + stopped_by if stopped_by else 0


def _play(source: Path, changes: dict[str, Any]) -> None:
    if (source / "1-plain").exists():
        if not (source / POLICY).exists():
            raise UserError(f"{source} has no {POLICY} yet: its stages have not finished.")
        source /= POLICY
    trained = Trained.load(source)
    own = type(trained.task().settings).model_fields
    if foreign := sorted(changes.keys() - own.keys()):
        raise UserError(f"{flag(foreign[0])} has no effect with --play.")
    play_by_keys(trained, changes)
