"""Recipes: YAML files of settings. The built-in ones are in learning/recipes.

A name is looked up in the environment's folder, then in `shared`. `extends` starts a recipe
from another, or from a list of others, by name or by path. A built-in default that
`replaces` an earlier one names it, for the command lines that only fit that one.
"""

import copy
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from environment import GAMES, GameSettings, Task, UserError
from environment.common.errors import did_you_mean
from environment.common.paths import user_path
from environment.common.yaml_files import read_yaml
from environment.names import find_game
from environment.pictures import find_pictures
from environment.pools.peers import POOL_NAMES
from environment.pools.pool_files import is_clone_file
from learning.algo.pretrained import OPPONENT_ID
from learning.config.input_files import PATH_SETTINGS
from learning.files import checkpoint
from learning.files.migrations import MIGRATED_SETTINGS

FOLDER = Path(__file__).parents[1] / "recipes"
_FILE_KEYS = ("env_config", "layout", "pool_file", "robot", "time_bounds")
_MAX_DEPTH = 10

Values = dict[str, Any]
_read_built_in = functools.cache(read_yaml)


def load(recipe: str, flags: Mapping[str, Any], depth: int = 0) -> tuple[Values, Values]:
    """What the recipe takes from built-in recipes, and what from the user's own files."""
    if depth > _MAX_DEPTH:
        raise UserError(f"The recipe {recipe} extends itself.")
    path = user_path(recipe)
    if not path.suffix and len(path.parts) == 1:
        path = _find(recipe, flags)
    is_own = not path.resolve().is_relative_to(FOLDER.resolve())
    values = read_yaml(path) if is_own else copy.deepcopy(_read_built_in(path.resolve()))
    latest = path.parent / "checkpoints" / "latest.pt"
    if path.name == "config.yaml" and values.get("hidden_channels") and latest.exists():
        stored = checkpoint.read(latest)["config"]
        values = {name: stored[name] for name in MIGRATED_SETTINGS if name in stored} | values
    parents = values.pop("extends", [])
    if not is_own:
        values.pop("replaces", None)
    values = with_files_beside(path, values)
    built_in: Values = {}
    own: Values = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        more_built_in, more_own = load(beside(path, str(parent)), {**values, **flags}, depth + 1)
        own = {key: value for key, value in own.items() if key not in more_built_in} | more_own
        built_in |= more_built_in
    return (built_in, own | values) if is_own else (built_in | values, own)


def names(env_name: str) -> dict[str, Path]:
    """The built-in recipes of an environment."""
    folders = [FOLDER / "shared", *(each for each in FOLDER.iterdir() if each.name == env_name)]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def former_default(flags: Mapping[str, Any]) -> str | None:
    """The recipe that was this environment's default before the present one, if any."""
    return _read_built_in(_find("default", flags).resolve()).get("replaces")


def env_name_in(values: Mapping[str, Any]) -> str:
    """The environment that settings name, which they must."""
    if "env_name" not in values:
        raise UserError(
            f"--env-name is needed: one of {', '.join(GAMES)}, or a Gymnasium or PettingZoo id."
        )
    return str(values["env_name"])


def _find(name: str, flags: Mapping[str, Any]) -> Path:
    env_name = env_name_in(flags)
    game = find_game(env_name)
    known = names(env_name)
    if name in ("default", "base", "without_pool") and name not in known:
        settings = game.Settings.read_own(flags)
        return FOLDER / "by_space" / f"{_kind_of_task(env_name, settings, name)}.yaml"
    if name not in known:
        choices = sorted({*known, "default"} - {"base"})
        hint = did_you_mean(name, choices)
        folders = (each for each in sorted(FOLDER.iterdir()) if each.name[0].isupper())
        if owners := [each.name for each in folders if name in names(each.name)]:
            hint = f" That one is for --env-name {', '.join(owners)}."
        raise UserError(
            f"{env_name} has no recipe {name!r}.{hint} It has "
            f"{', '.join(choices)}; a file of your own needs its suffix, such as .yaml."
        )
    return known[name]


def _kind_of_task(env_name: str, settings: GameSettings, recipe: str) -> str:
    """The recipe for an environment that has none of its own."""
    if settings.default_recipe:
        return settings.default_recipe
    spec = Task(env_name, settings).spec
    if spec.pool_size > 1 and recipe == "default":
        return "adaptive"
    is_image = any(min(each.planes[1:]) >= 36 for each in find_pictures(spec.observation))
    kind = "image" if is_image else "continuous" if spec.action.continuous else "discrete"
    return f"{kind}_pool" if spec.pool_size > 1 and recipe == "base" else kind


def with_files_beside(file: Path, values: Mapping[str, Any]) -> Values:
    """The settings of a recipe or a study, with the files that they name looked for beside it."""
    found = dict(values)
    for key in found.keys() & {*_FILE_KEYS, *PATH_SETTINGS}:
        found[key] = beside(file, found[key], may_be_folder=key in PATH_SETTINGS)
    if "pool_file" in found:
        found["pool_file"] = _peers_beside(file, found["pool_file"])
    return found


def _peers_beside(file: Path, pool: Any) -> Any:
    """For a pool that is written out in place of a file's name."""
    if isinstance(pool, list):
        return [_peers_beside(file, each) for each in pool]
    if not isinstance(pool, dict):
        return pool
    if is_clone_file(pool.get("clone")):
        return pool | {"clone": beside(file, pool["clone"])}
    if "checkpoint" in pool:
        return pool | {"checkpoint": beside(file, pool["checkpoint"], may_be_folder=True)}
    return {key: _peers_beside(file, v) if key in POOL_NAMES else v for key, v in pool.items()}


def beside(file: Path, value: Any, may_be_folder: bool = False) -> Any:
    """What a recipe or a study names is looked for beside it first."""
    if not (value and isinstance(value, str)):
        return value
    near = file.parent / value.replace("\\", "/")
    is_there = os.path.exists if may_be_folder else os.path.isfile
    return str(near) if is_there(str(near).replace(OPPONENT_ID, "0")) else value
