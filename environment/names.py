"""What an `--env-name` stands for. Nothing here imports the code that it names."""

from collections.abc import Mapping
from typing import Any

from environment import isaac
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
from environment.game import GAMES, Game, GameSettings
from environment.isaac.launch import split_name
from environment.isaac.simulator import Simulator

ADAPTER_SETTINGS: tuple[type[GameSettings], ...] = (AdapterSettings,)
TRUSTED_PACKAGES = ("pettingzoo.", "mpe2.", "gymnasium.")


def find_game(name: str) -> type[Game] | type[Simulator]:
    """The class behind a name, which has its `Settings`."""
    if not name.startswith(isaac.PREFIX):
        return game_class(name)
    split_name(name)
    return Simulator


def game_class(name: str) -> type[Game]:
    """For any name but an Isaac task's, which has no `Game`."""
    if name in GAMES:
        return GAMES[name]
    if name.startswith(("pettingzoo.", "mpe2.")) and ":" not in name:
        raise UserError(f"Unknown environment {name!r}. Did you mean {PREFIX}{name}?")
    if ":" not in name and not find_registered(name):
        raise UserError(
            f"Unknown environment {name!r}.{did_you_mean(name, [*GAMES, *registered_ids()])} "
            f"Give one of {', '.join(GAMES)}, a Gymnasium or PettingZoo id, module:Id, "
            f"{PREFIX}module, {FACTORY_PREFIX}module:factory or {isaac.PREFIX}module:factory. "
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
    if env_name.startswith(isaac.PREFIX):
        module, callable_name = split_name(env_name)
    is_trusted = f"{module}.".startswith(TRUSTED_PACKAGES) and not callable_name
    named = [(module, callable_name)] if module and not is_trusted and env_name not in GAMES else []
    pool = {key: value for key, value in settings.items() if key in ("pool_file", "pool-file")}
    if listed := GameSettings.read(pool).pool_file:
        named += [peer.scripted.partition(":")[::2] for peer in listed.peers if peer.scripted]
    return named
