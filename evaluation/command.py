"""`python -m evaluation run`: the online test of one agent."""

import argparse
import dataclasses
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import pydantic
from tqdm import tqdm

from environment import GAMES, WRAPPERS, GameSettings, Settings, Task, UserError
from environment.common.flags import add_flags
from environment.common.settings import flag
from environment.task import ADAPTER_SETTINGS, find_game
from evaluation import export
from evaluation.online import Progress, online_test
from evaluation.settings import OnlineSettings
from evaluation.summary import summarise
from learning import runtime
from learning.plugins import require_named_code
from learning.run_settings import RunSettings
from learning.trained import Trained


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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="DIR|CHECKPOINT", help="A folder stands for its latest.pt.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object, and no more.")
    games = [*(game.Settings for game in GAMES.values()), *ADAPTER_SETTINGS]
    wrappers = [wrapper.Settings for wrapper in WRAPPERS.values()]
    add_flags(parser, [OnlineSettings, CommandSettings, GameChoice, *games, *wrappers])


def execute(options: dict[str, Any]) -> int:
    flags = {name: value for name, value in options.items() if name != "plugin"}
    path, as_json = Path(flags.pop("run")).expanduser(), flags.pop("json")
    settings = OnlineSettings.read(_take(OnlineSettings, flags))
    command = CommandSettings.read(_take(CommandSettings, flags))
    env_name = GameChoice.read(_take(GameChoice, flags)).env_name
    table, latents = _destination("csv", command.csv), _destination("latents", command.latents)
    if not latents:
        settings.needs("--latents", "latent_periods")
    seat = (
        GameSettings.read({"player_id": flags["player_id"]}).player_id
        if "player_id" in flags
        else None
    )
    trained = Trained.load(path, seat)
    _refuse_training_flags(
        flags, settings.pool or ("train" if trained.is_best_response else "eval")
    )
    if latents and not (trained.policy.latent and settings.latent_periods):
        raise UserError("--latents needs an agent with a latent, and --latent-periods above 0.")
    device = runtime.prepare(command.threads, command.cuda)
    for module in filter(None, (trained.policy, trained.classifier)):
        module.to(device)
    # An outside environment may print, and standard output is for the result alone.
    with redirect_stdout(sys.stderr), progress_bar() as progress:
        task = choose_task(trained, env_name, flags)
        result = online_test(trained, settings, task, progress=progress)
    print(export.to_json(result) if as_json else summarise(result))
    if table:
        export.write_csv(result, table, trained.config[RunSettings].exp_name or _run_name(path))
    if latents:
        export.write_latents(result, latents)
    return 0


def choose_task(trained: Trained, env_name: str | None, changes: Mapping[str, Any]) -> Task:
    """The agent's own game or another, with `changes` to its settings."""
    own_name = trained.config[RunSettings].env_name
    name = env_name or own_name
    group = find_game(name).Settings
    changes, wrappers = dict(changes), []
    for wrapper in WRAPPERS.values():
        own = trained.config[wrapper.Settings].model_dump()
        wrappers.append(wrapper.Settings.read(own | _take(wrapper.Settings, changes)))
    if foreign := sorted(changes.keys() - group.model_fields.keys()):
        raise UserError(f"{flag(foreign[0])} is not a setting of {name}.")
    stored = trained.config[GameSettings].model_dump() if name == own_name else {}
    if "pool_file" in changes:
        stored = {key: value for key, value in stored.items() if not is_about_pools(key, group)}
        listed = GameSettings.read({"pool_file": changes["pool_file"]}).pool_file
        if listed and not any(
            peer.kind or peer.built_in for peers in listed.train for peer in peers
        ):
            stored.pop("peer_labels", None)
    if "env_kwargs" in changes:
        given = group.read({"env_kwargs": changes["env_kwargs"]}).model_dump()["env_kwargs"]
        changes["env_kwargs"] = stored.get("env_kwargs", {}) | given
    # What the user names on the command line is theirs to trust.
    require_named_code("" if env_name else name, stored)
    on_gpu = trained.policy.device.type == "cuda"
    launch = dataclasses.replace(trained.config.launch(), cuda=on_gpu)
    return Task(name, group.read(stored | changes), wrappers, launch)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On a terminal only, and only when the test is slow."""
    with tqdm(unit=" periods", disable=None, leave=False, delay=2) as bar:

        def show(played: int, total: int) -> None:
            bar.total = total
            bar.update(played - bar.n)

        yield show


def is_about_pools(setting: str, group: type[Settings]) -> bool:
    others = ("pool_file", "pool_seed", "rule_based_opponents", "opponent_id", "opponent_pool")
    return setting.endswith("_pool_size") or setting in (*others, *getattr(group, "drawing", ()))


def _refuse_training_flags(flags: Mapping[str, Any], pool: str) -> None:
    for name in flags:
        if name in ("opponent_id", "opponent_pool", "multi_agent", "separate_model", "desire_id"):
            raise UserError(f"{flag(name)} is for training. Choose peers with --pool and --peers.")
        if name.endswith("_pool_size") and name != f"{pool}_pool_size":
            raise UserError(f"{flag(name)} has no effect with --pool {pool}.")


def _take(group: type[Settings], flags: dict[str, Any]) -> dict[str, Any]:
    return {name: flags.pop(name) for name in group.model_fields if name in flags}


def _destination(name: str, file: str | None) -> Path | None:
    """Checked now, so that a long test is not played in vain."""
    if file is None:
        return None
    path = Path(file).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise UserError(f"{flag(name)}: cannot write {path}: {cause}.")
    if path.exists() and not path.is_file():
        raise UserError(f"{flag(name)}: {path} is not a plain file.")
    if path.suffix.lower() != (suffix := {"csv": ".csv", "latents": ".npz"}[name]):
        raise UserError(f"{flag(name)} must end in {suffix}, not {path.name!r}.")
    return path


def _run_name(path: Path) -> str:
    path = path.resolve()
    return path.parent.parent.name if path.parent.name == "checkpoints" else path.name
