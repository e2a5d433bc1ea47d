"""Factories and peers that are passed as Python objects, turned into names that a run can store."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeGuard

from environment.adapters.importing import ALIAS_PREFIX, GIVEN, GIVEN_MODULE
from environment.adapters.lookup import FACTORY_PREFIX
from environment.common.errors import UserError
from environment.common.paths import shipped_agent, shipped_agents, user_path
from environment.game import GAMES, Game
from environment.pools.pool_files import is_clone_file

Callables = dict[str, Callable[..., Any]]


class Namer:
    """Names the callables of one call. One at the top level of a module is `module:name`, which
    any process can import. Any other is kept in `given`, under a name that is the same whenever
    the same call is made, so that a later process can pass it again."""

    def __init__(self) -> None:
        self.given: Callables = {}

    def env(self, env: Any) -> str:
        """The --env-name of a name, a `Game` class, or a factory of an outside environment."""
        if isinstance(env, str):
            return env
        if _is_game(env):
            name = next((name for name, game in GAMES.items() if game is env), env.__name__)
            self.given[name] = GAMES.register(name)(env)
            return name
        if not callable(env):
            raise UserError(
                f"env must be a name or a function that makes an environment, not a "
                f"{type(env).__name__}: training needs many copies. Pass `lambda: make_one()`."
            )
        return FACTORY_PREFIX + self._name(env, "env")

    def pool(self, pool: Any) -> Any:
        """A pool file's content, with names for its callables and whole paths for its runs."""
        if isinstance(pool, list | tuple):
            raise UserError("pool_file needs a file, or {'train': [peers], 'eval': [peers]}.")
        if not isinstance(pool, Mapping):
            return pool
        return {name: self._peers(peers, str(name)) for name, peers in pool.items()}

    def _peers(self, value: Any, key: str) -> Any:
        if isinstance(value, list | tuple):
            return [self._peers(each, f"{key}_{number}") for number, each in enumerate(value)]
        if isinstance(value, os.PathLike) or value in [*shipped_agents()]:
            value = {"checkpoint": value}
        elif callable(value):
            value = {"scripted": value}
        if not isinstance(value, Mapping):
            return value
        peer = dict(value)
        if callable(peer.get("scripted")):
            peer["scripted"] = self._name(peer["scripted"], key)
        if isinstance(path := peer.get("checkpoint"), str | os.PathLike):
            path = os.fspath(path)
            shipped = shipped_agent(path)
            peer["checkpoint"] = str((shipped or user_path(path)).resolve())
            peer |= {"name": peer.get("name") or path} if shipped else {}
        if is_clone_file(peer.get("clone")):
            peer["clone"] = str(user_path(peer["clone"]).resolve())
        return peer

    def _name(self, function: Callable[..., Any], key: str) -> str:
        module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
        is_top_level = name.isidentifier()
        home = sys.modules.get(module) if module != "__main__" else None
        if is_top_level and getattr(home, name, None) is function:
            return f"{module.removeprefix(ALIAS_PREFIX)}:{name}"
        if not is_top_level or name in self.given:
            name = next((known for known, each in self.given.items() if each is function), key)
        self.given[name] = function
        return f"{GIVEN_MODULE}:{name}"


@contextmanager
def callables_given(given: Callables) -> Iterator[None]:
    """Inside it, these names stand for these callables. They are not kept, since two runs may
    well use one name for different lambdas. A `Game` among them is registered."""
    before = dict(GIVEN)
    GIVEN.update(given)
    for name, each in given.items():
        if _is_game(each):
            GAMES.register(name)(each)
    try:
        yield
    finally:
        GIVEN.clear()
        GIVEN.update(before)


def _is_game(value: Any) -> TypeGuard[type[Game]]:
    return isinstance(value, type) and issubclass(value, Game)
