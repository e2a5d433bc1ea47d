"""Importing the user's code."""

import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from environment.adapters.outside_code import EXTRAS, FAILURES, ExitGuard, failure
from environment.common.errors import UserError, did_you_mean

PLUGINS: list[str] = []
"""The modules that --plugin has imported, which a spawned worker must import again."""


def import_module(name: str) -> ModuleType:
    """An installed module, or one in the working directory."""
    if not re.fullmatch(r"\w+(\.\w+)*", name) or name.endswith(".py"):
        raise UserError(f"{name!r} is not a module's name. Write folder/file.py as folder.file.")
    # Console scripts leave the working directory off the path. Last, it hides no package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        with ExitGuard():
            return importlib.import_module(name)
    except FAILURES as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and missing not in EXTRAS and f"{name}.".startswith(f"{missing}."):
            raise MissingModule(
                f"There is no module {name}, installed or in the working directory."
            ) from None
        raise failure(f"Importing {name}", error) from error


class MissingModule(UserError):
    """The named module itself is absent, rather than one that it needs."""


def import_callable(module_name: str, name: str) -> Callable[..., Any]:
    module = import_module(module_name)
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        raise UserError(f"{module_name} has no callable {name}.{did_you_mean(name, dir(module))}")
    return found
