"""`rapport list`: the games, the recipes and the shipped agents."""

import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from environment import GAMES, UserError
from environment.common.paths import shipped_agents
from environment.names import find_game, outside_forms
from evaluation.commands import new_parser
from learning import Trained
from learning.config import recipes
from learning.settings import RunSettings

_KINDS = ("games", "recipes", "agents")


def main(words: Sequence[str]) -> int:
    parser = new_parser("list", words)
    parser.add_argument("kind", nargs="?", choices=_KINDS, help="By default all three.")
    parser.add_argument("--env-name", metavar="NAME", help="Only this environment's recipes.")
    options = parser.parse(words)
    kind, env_name = options["kind"], options["env_name"]
    if env_name and kind not in (None, "recipes"):
        raise UserError(f"--env-name has no effect on the list of {kind}.")
    lists = {"games": _games, "recipes": lambda: _recipes(env_name), "agents": _agents}
    kinds = ["recipes"] if env_name else [kind] if kind else _KINDS
    print("\n\n".join(lists[each]() for each in kinds))
    return 0


def _games() -> str:
    rows = {}
    for name, game in GAMES.items():
        package = sys.modules.get(home := game.__module__.rpartition(".")[0])
        shares_package = (
            sum(other.__module__.startswith(f"{home}.") for other in GAMES.values()) > 1
        )
        about = (package.__doc__ if package and not shares_package else None) or game.__doc__ or ""
        rows[name] = about.strip().split("\n\n")[0]
    return _table("Games (--env-name)", rows | {"others": f"Give {outside_forms()}."})


def _recipes(env_name: str | None) -> str:
    def listed(names: dict[str, Path]) -> str:
        return ", ".join(sorted({*names, "default"} - {"base"}))

    if env_name:
        find_game(env_name)
        return _table("Recipes (--recipe)", {env_name: listed(recipes.names(env_name))})
    shared, rows = recipes.names(""), {}
    for folder in sorted(file.parent for file in recipes.FOLDER.glob("*/default.yaml")):
        own = recipes.names(folder.name).items() - shared.items()
        rows[folder.name] = listed(dict(own))
    return _table("Recipes (--recipe)", {"any game": listed(shared), **rows})


def _agents() -> str:
    rows = {}
    for name, file in shipped_agents().items():
        trained = Trained.load(file)
        rows[name] = f"{trained.config[RunSettings].env_name}, after {trained.step:,} steps"
    return _table("Shipped agents (in place of a run folder)", rows)


def _table(title: str, rows: dict[str, str]) -> str:
    width = max(map(len, rows), default=0) + 4
    lines = (
        textwrap.fill(
            " ".join(text.split()),
            100,
            initial_indent=f"  {name}".ljust(width),
            subsequent_indent=" " * width,
        )
        or f"  {name}"
        for name, text in rows.items()
    )
    return "\n".join([f"{title}:", *lines])
