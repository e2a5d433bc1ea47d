"""Importing the user's code, and saying what went wrong inside it."""

import importlib
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from environment.common.errors import UserError, did_you_mean, missing_extra

EXTRAS = {"mujoco": "mujoco", "Box2D": "box2d", "pygame": "games", "mpe2": "games"}
"""The project's extra that installs each optional module."""


def import_module(name: str) -> ModuleType:
    """An installed module, or one in the working directory."""
    if not re.fullmatch(r"\w+(\.\w+)*", name) or name.endswith(".py"):
        raise UserError(f"{name!r} is not a module's name. Write folder/file.py as folder.file.")
    # Console scripts leave the working directory off the path. Last, it hides no package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except Exception as error:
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


def failure(culprit: str, error: BaseException) -> UserError:
    """An exception in outside code as one message: what it was and where it began."""
    origin = error
    while origin.__cause__ is not None:
        origin = origin.__cause__
    module = (origin.name or "").partition(".")[0] if isinstance(origin, ImportError) else ""
    if isinstance(origin, ModuleNotFoundError) and module in EXTRAS:
        return missing_extra(culprit, module, EXTRAS[module])
    if isinstance(error, UserError):
        return UserError(f"{culprit}: {error}")
    frames = traceback.extract_tb(origin.__traceback__)[-1:]
    place = "".join(
        f" ({frame.filename}, line {frame.lineno}, in {frame.name})" for frame in frames
    )
    return UserError(f"{culprit} raised {type(error).__name__}: {error}{place}")
