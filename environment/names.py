"""What an `--env-name` stands for. Nothing here imports the code that it names."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from environment import isaac
from environment.adapters.gymnasium_game import GymnasiumGame
from environment.adapters.pettingzoo_game import PettingZooGame
from environment.adapters.pettingzoo_simulator import PREFIX
from environment.adapters.settings import GymnasiumSettings, PettingZooSettings
from environment.common.errors import UserError, did_you_mean
from environment.game import GAMES, Game, GameSettings
from environment.isaac.launch import split_name
from environment.isaac.simulator import Simulator

ADAPTER_SETTINGS: tuple[type[GameSettings], ...] = (GymnasiumSettings, PettingZooSettings)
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
    if ":" not in name and name not in gymnasium.registry:
        raise UserError(
            f"Unknown environment {name!r}.{did_you_mean(name, [*GAMES, *gymnasium.registry])} "
            f"Give one of {', '.join(GAMES)}, a Gymnasium id, module:Id, {PREFIX}module or "
            f"{isaac.PREFIX}module:factory. A game of your own needs --plugin."
        )
    adapter = PettingZooGame if name.startswith(PREFIX) else GymnasiumGame
    return type(adapter.__name__, (adapter,), {"name": name})


def code_named_by(env_name: str, settings: Mapping[str, Any]) -> list[str]:
    """The untrusted modules that a `Task` of these settings would import.

    Other keys than the game's may be among the settings. A callable that they pick by name is
    never trusted: with its arguments, one from a trusted package could import anything.
    """
    module, callable_name = env_name.rpartition(":")[0], ""
    if env_name.startswith(PREFIX):
        module, _, callable_name = env_name.removeprefix(PREFIX).partition(":")
    elif env_name.startswith(isaac.PREFIX):
        module, callable_name = split_name(env_name)
    is_trusted = f"{module}.".startswith(TRUSTED_PACKAGES) and not callable_name
    modules = [module] if module and not is_trusted and env_name not in GAMES else []
    pool = {key: value for key, value in settings.items() if key in ("pool_file", "pool-file")}
    if listed := GameSettings.read(pool).pool_file:
        modules += [peer.scripted.partition(":")[0] for peer in listed.peers if peer.scripted]
    return list(dict.fromkeys(modules))
