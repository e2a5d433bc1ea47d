"""What an `--env-name` stands for. Nothing here imports the code that it names."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from environment.adapters.importing import GIVEN_MODULE
from environment.adapters.lookup import (
    FACTORY_PREFIX,
    PREFIX,
    find_registered,
    parse_name,
    registered_ids,
)
from environment.adapters.outside_game import OutsideGame
from environment.adapters.settings import AdapterSettings
from environment.common.errors import UserError, did_you_mean
from environment.common.registry import Registry
from environment.game import GAMES, Game, GameSettings

if TYPE_CHECKING:
    from environment.task import Task

TASK_KINDS: Registry[type["Task"]] = Registry("kind of task")
"""By prefix, the tasks that have no `Game` and are named `PREFIXmodule:factory`."""
TRUSTED_PACKAGES = ("pettingzoo.", "mpe2.", "gymnasium.")


def task_kind(name: str) -> "type[Task] | None":
    """The class in `TASK_KINDS` whose prefix the name has."""
    return next((kind for prefix, kind in TASK_KINDS.items() if name.startswith(prefix)), None)


def split_name(name: str) -> tuple[str, str]:
    """The module and the factory of such a task."""
    prefix, _, rest = name.partition(":")
    module, _, factory = rest.partition(":")
    if not (module and factory.isidentifier()):
        raise UserError(f"{name!r} must have the form {prefix}:module:factory.")
    return module, factory


def outside_forms() -> str:
    """The ways to name another library's environment, as the end of a sentence."""
    factories = (f"{prefix}module:factory" for prefix in (FACTORY_PREFIX, *TASK_KINDS))
    *forms, last = "a Gymnasium or PettingZoo id", "module:Id", f"{PREFIX}module", *factories
    return f"{', '.join(forms)} or {last}"


def game_groups() -> list[type[GameSettings]]:
    """The settings of every registered game, and those of other libraries' environments."""
    kinds = (kind.Settings for kind in TASK_KINDS.values())
    return [*(game.Settings for game in GAMES.values()), AdapterSettings, *kinds]


def find_game(name: str) -> "type[Game] | type[Task]":
    """The class behind a name, which has its `Settings`."""
    if not (kind := task_kind(name)):
        return game_class(name)
    split_name(name)
    return kind


def game_class(name: str) -> type[Game]:
    """For any name but those of `TASK_KINDS`."""
    if name in GAMES:
        return GAMES[name]
    if name.startswith(("pettingzoo.", "mpe2.")) and ":" not in name:
        raise UserError(f"Unknown environment {name!r}. Did you mean {PREFIX}{name}?")
    if ":" not in name and not find_registered(name):
        raise UserError(
            f"Unknown environment {name!r}.{did_you_mean(name, [*GAMES, *registered_ids()])} "
            f"Give one of {', '.join(GAMES)}, {outside_forms()}. "
            "A game of your own needs --plugin."
        )
    return type(OutsideGame.__name__, (OutsideGame,), {"name": name})


def code_named_by(env_name: str, settings: Mapping[str, Any]) -> list[str]:
    """The untrusted modules that a `Task` of these settings would import.

    Other keys than the game's may be among the settings. A callable that they pick by name is
    never trusted: with its arguments, one from a trusted package could import anything.
    """
    modules = (module for module, _ in _named_code(env_name, settings) if module != GIVEN_MODULE)
    return list(dict.fromkeys(modules))


def given_named_by(env_name: str, settings: Mapping[str, Any]) -> list[str]:
    """The callables that such a `Task` needs and that no module holds."""
    names = (name for module, name in _named_code(env_name, settings) if module == GIVEN_MODULE)
    return list(dict.fromkeys(names))


def _named_code(env_name: str, settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    module, callable_name, _ = parse_name(env_name)
    if task_kind(env_name):
        module, callable_name = split_name(env_name)
    is_trusted = f"{module}.".startswith(TRUSTED_PACKAGES) and not callable_name
    named = [(module, callable_name)] if module and not is_trusted and env_name not in GAMES else []
    pool = {key: value for key, value in settings.items() if key in ("pool_file", "pool-file")}
    if listed := GameSettings.read(pool).pool_file:
        named += [peer.scripted.partition(":")[::2] for peer in listed.peers if peer.scripted]
    return named
