"""Importing the user's code, which only the user can ask for."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from environment import UserError, task
from environment.adapters import import_module


def import_plugins(names: Iterable[str]) -> None:
    """Import modules, by name or as .py files, so that they can register their parts."""
    for name in names:
        module = name
        if name.endswith(".py"):
            file = Path(name).resolve()
            if not file.is_file():
                raise UserError(f"--plugin: there is no file {name}.")
            sys.path.append(str(file.parent))
            module = file.stem
        import_module(module)


def require_named_code(env_name: str, settings: Mapping[str, Any]) -> None:
    """Stored settings may name code, but only code that the user has imported is run."""
    for module in task.code_named_by(env_name, settings):
        if module not in sys.modules:
            raise UserError(
                f"This run uses the code in {module}. If you trust it, pass --plugin {module} "
                "(in Python, import it first)."
            )
