"""Importing the user's code, which only the user can ask for."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from environment import UserError
from environment.adapters import import_module
from environment.adapters.importing import PLUGINS, add_to_path, namesake_file, require_given
from environment.common.paths import user_path
from environment.names import code_named_by, given_named_by

# Being imported is no sign of trust: `subprocess` always is, and settings carry arguments.
_named_by_user: set[str] = set()


def import_plugins(names: Iterable[str]) -> None:
    """Import modules, by name or as .py files. They can register their parts, and stored
    settings may then run their code."""
    for name in [names] if isinstance(names, str) else names:
        module = _import_file(name) if name.endswith(".py") else name
        import_module(module)
        _named_by_user.add(module)
        if module not in PLUGINS:
            PLUGINS.append(module)


def trust_named_code(env_name: str, settings: Mapping[str, Any]) -> None:
    """These settings come from the user's own flags and files."""
    _named_by_user.update(code_named_by(env_name, settings))


def require_named_code(env_name: str, settings: Mapping[str, Any]) -> None:
    """Stored settings may name code, but it runs only if the user has named it too."""
    require_given(given_named_by(env_name, settings))
    modules = code_named_by(env_name, settings)
    if missing := [module for module in modules if module not in _named_by_user]:
        flags = " ".join(f"--plugin {module}" for module in missing)
        raise UserError(
            f"This run uses the code in {', '.join(missing)}. If you trust it, pass {flags} "
            f"(in Python, call learning.import_plugins({missing!r}) first)."
        )


def plugin_words(settings: Mapping[str, Any], given: Iterable[str] = ()) -> list[str]:
    """The --plugin flags that a later command on a run of these settings needs."""
    names = dict.fromkeys([*given, *code_named_by(settings["env_name"], settings)])
    return [word for name in names for word in ("--plugin", name)]


def _import_file(name: str) -> str:
    file = user_path(name).resolve()
    if not file.is_file():
        raise UserError(f"--plugin: there is no file {name}.")
    add_to_path(file.parent)
    found = namesake_file(file.stem) or getattr(import_module(file.stem), "__file__", None)
    if not found or Path(found).resolve() != file:
        raise UserError(f"--plugin {name}: another module is called {file.stem}. Rename the file.")
    return file.stem
