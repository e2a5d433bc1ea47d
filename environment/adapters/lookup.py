"""From the name of a Gymnasium or PettingZoo environment to the simulator of one copy.

PettingZoo is imported only once a name may be its own.
"""

import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium

from environment.adapters.gymnasium_simulator import gymnasium_simulator
from environment.adapters.importing import MissingModule, import_callable, import_module
from environment.adapters.outside_code import close_or_warn
from environment.adapters.settings import AdapterSettings
from environment.adapters.simulator import Simulator
from environment.common.errors import UserError, did_you_mean

PREFIX = "pettingzoo:"
FACTORY_PREFIX = "python:"
LIMIT = "max_episode_steps"
Factory = Callable[..., Any]


def parse_name(name: str) -> tuple[str, str, str]:
    """The module to import, the factory in it and the registered id. Any may be empty."""
    if name.startswith(FACTORY_PREFIX) and name.count(":") == 2:
        _, module, factory = name.split(":")
        return module, factory, ""
    module, _, last = name.removeprefix(PREFIX).rpartition(":")
    is_id = bool(re.search(r"/|-v\d+$", last)) and not last.endswith(".py")
    if is_id or not name.startswith(PREFIX):
        return module, "", last
    return (module, last, "") if module else (last, "", "")


def find_registered(env_id: str) -> Factory | None:
    """Gymnasium's maker of this id, or else PettingZoo's, the parallel one if there is one."""
    if env_id in gymnasium.registry:
        # Its checker knows only one agent, and the simulators check what they read.
        return partial(gymnasium.make, env_id, disable_env_checker=True)
    import pettingzoo

    if env_id.startswith("mpe/"):
        import_module("mpe2")
    key = re.sub(r"_v(?=\d+$)", "-v", env_id)
    if key in pettingzoo.parallel_registry:
        return partial(pettingzoo.make, "parallel", key)
    return partial(pettingzoo.make, "aec", key) if key in pettingzoo.aec_registry else None


def registered_ids() -> list[str]:
    return [*gymnasium.registry, *_pettingzoo_ids()]


def find_factory(name: str) -> Factory:
    """This imports the module that the name holds."""
    # pygame would greet on standard output, and ALSA fill standard error.
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux":
        os.environ.setdefault("SDL_AUDIODRIVER", "dsp")
    module_name, factory, env_id = parse_name(name)
    if env_id:
        if module_name:
            import_module(module_name)
        if found := find_registered(env_id):
            return found
        nearest = did_you_mean(env_id, registered_ids(), prefix=name.removesuffix(env_id))
        who = f"Importing {module_name} registered" if module_name else "There is"
        raise UserError(f"{who} no Gymnasium or PettingZoo id {env_id!r}.{nearest}")
    if name.startswith(FACTORY_PREFIX):
        return import_callable(module_name, factory)
    # PettingZoo has deprecated its versioned modules, so their names stand for its ids.
    own = re.fullmatch(r"pettingzoo\.(\w+)\.(\w+)", module_name)
    if own and not factory and (found := find_registered("/".join(own.groups()))):
        return found
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The old environment creation", DeprecationWarning)
            module = import_module(module_name)
    except MissingModule as error:
        raise UserError(f"{error}{_nearest_game(module_name)}") from None
    default = "parallel_env" if hasattr(module, "parallel_env") else "env"
    return import_callable(module_name, factory or default)


def open_simulator(name: str, settings: AdapterSettings, seed: int) -> Simulator:
    factory, options, limit = find_factory(name), settings.model_copy(deep=True).env_kwargs, None
    try:
        env = factory(**options)
    except TypeError as error:
        if f"unexpected keyword argument '{LIMIT}'" not in str(error) or LIMIT not in options:
            raise
        limit = options.pop(LIMIT)  # Gymnasium applies it, but PettingZoo knows of none.
        env = factory(**options)
    try:
        if isinstance(env, gymnasium.Env):
            return gymnasium_simulator(env, settings, seed, limit)
        from environment.adapters.pettingzoo_simulator import pettingzoo_simulator

        return pettingzoo_simulator(env, settings, seed, limit)
    except BaseException:
        if hasattr(env, "close"):
            close_or_warn(env)
        raise


def _pettingzoo_ids() -> list[str]:
    """As its documentation spells them."""
    import pettingzoo

    ids = pettingzoo.aec_registry | pettingzoo.parallel_registry
    return [re.sub(r"-v(?=\d+$)", "_v", each) for each in ids]


def _nearest_game(module_name: str) -> str:
    with suppress(UserError):
        import_module("mpe2")
    return did_you_mean("/".join(module_name.split(".")[-2:]), _pettingzoo_ids())
