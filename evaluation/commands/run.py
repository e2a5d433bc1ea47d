"""`rapport evaluate`: the online test of one agent."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pydantic

from environment import GAMES, WRAPPERS, GameSettings, Settings, UserError
from environment.common.flags import add_flags
from environment.common.paths import user_path
from environment.common.settings import flag
from environment.names import game_groups
from evaluation.commands import new_parser
from evaluation.export import destination, to_json, write_csv, write_latents
from evaluation.invocation import take
from evaluation.online import online_test, progress_bar
from evaluation.plan import default_pool
from evaluation.results import Result
from evaluation.settings import OnlineSettings
from evaluation.summary import summarise
from evaluation.tasks import choose_task
from learning import runtime
from learning.checkpoints.run_folder import RunFolder
from learning.checkpoints.trained import Trained
from learning.config.input_files import warn_of_inputs
from learning.settings import RunSettings


class CommandSettings(Settings):
    """Output and machine"""

    csv: str | None = None
    """Write every mean to this CSV file."""
    latents: str | None = None
    """Write latents to this .npz file."""
    threads: int | None = pydantic.Field(None, ge=1, le=1024)
    """CPU threads; by default one for each core. Exact repeats need the same number."""
    cuda: bool = True
    """Use a CUDA GPU if there is one."""


class GameChoice(Settings):
    """Game (it and the settings below are the run's own unless given)"""

    env_name: str | None = None
    """Play this environment, from its plain defaults if it is not the run's."""


def option_groups() -> list[type[Settings]]:
    return [OnlineSettings, CommandSettings, GameChoice, *task_groups()]


def task_groups() -> list[type[Settings]]:
    return [*game_groups(), *(wrapper.Settings for wrapper in WRAPPERS.values())]


def main(words: Sequence[str]) -> int:
    parser = new_parser("evaluate", words)
    parser.add_argument("run", metavar="DIR|CHECKPOINT", help="A folder stands for its latest.pt.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object, and no more.")
    add_flags(parser, option_groups())
    flags = parser.parse(words)
    path, as_json, _ = user_path(flags.pop("run")), flags.pop("json"), flags.pop("plugin")
    score(path, flags, show=lambda result: print(to_json(result) if as_json else summarise(result)))
    return 0


def score(
    path: Path, options: Mapping[str, Any], show: Callable[[Result], None] | None = None
) -> Result:
    """The online test that these flags ask for. It is shown before any file is written, since
    that may fail."""
    flags = dict(options)
    settings, command = take(OnlineSettings, flags), take(CommandSettings, flags)
    env_name = take(GameChoice, flags).env_name
    table = None if command.csv is None else destination("--csv", command.csv, ".csv")
    latents = None if command.latents is None else destination("--latents", command.latents, ".npz")
    if not latents:
        settings.needs("--latents", "latent_periods")
    trained = load_for(path, flags, settings.pool)
    if latents and not (trained.policy.latent and settings.latent_periods):
        raise UserError("--latents needs an agent with a latent, and --latent-periods above 0.")
    trained.to(runtime.prepare(command.threads, command.cuda))
    # An outside environment may print, and standard output is for the result alone.
    with redirect_stdout(sys.stderr), progress_bar() as progress:
        task = choose_task(trained, flags, env_name)
        result = online_test(trained, settings, task, progress=progress)
    if show:
        show(result)
    if table:
        write_csv(result, table, trained.config[RunSettings].exp_name or _run_name(path))
    if latents:
        write_latents(result, latents)
    return result


def load_for(path: Path, changes: Mapping[str, Any], pool: str | None) -> Trained:
    """The agent that is to play with these changes to its task."""
    seat = GameSettings.read({"player_id": changes.get("player_id", 0)}).player_id
    trained = Trained.load(path, seat if "player_id" in changes else None)
    _refuse_training_flags(changes, pool or default_pool(trained))
    if not changes.keys() & {"pool_file", "env_name"}:
        warn_of_inputs(path)
    return trained


def _refuse_training_flags(flags: Mapping[str, Any], pool: str) -> None:
    self_play_only = {name for game in GAMES.values() for name in game.Settings.self_play_only}
    for name in flags:
        if name in ("opponent_id", "opponent_pool", *self_play_only):
            raise UserError(f"{flag(name)} is for training. Choose peers with --pool and --peers.")
        if name.endswith("_pool_size") and name != f"{pool}_pool_size":
            raise UserError(f"{flag(name)} has no effect with --pool {pool}.")


def _run_name(path: Path) -> str:
    folder = RunFolder.holding(path) if path.is_file() else None
    return (folder or path).resolve().name
