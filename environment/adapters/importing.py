"""Finding the user's code: modules by name, and callables that were passed in Python."""

import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from environment.adapters.outside_code import EXTRAS, FAILURES, failure
from environment.common.errors import ExitGuard, UserError, did_you_mean
from environment.common.paths import ROOT

PLUGINS: list[str] = []
"""The modules that --plugin has imported, which a spawned worker must import again."""
GIVEN_MODULE = "__given__"
"""Settings call a function that cannot be imported, such as a lambda, `__given__:name`."""
GIVEN: dict[str, Callable[..., Any]] = {}
"""Those functions by name, while the call that was passed them lasts."""

OWN_NAMES = ("environment", "learning", "evaluation", "experiments", "train", "arguments")
ALIAS_PREFIX = "_user_"
"""A user's file with one of our `OWN_NAMES` is imported under this prefix."""


def import_module(name: str) -> ModuleType:
    """An installed module, or one in the working directory."""
    if not re.fullmatch(r"\w+(\.\w+)*", name) or name.endswith(".py"):
        raise UserError(f"{name!r} is not a module's name. Write folder/file.py as folder.file.")
    add_to_path(Path.cwd())  # Console scripts leave it off.
    try:
        with ExitGuard():
            if file := namesake_file(name):
                return _import_aside(file)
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
    if module_name == GIVEN_MODULE:
        require_given([name])
        return GIVEN[name]
    module = import_module(module_name)
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        raise UserError(f"{module_name} has no callable {name}.{did_you_mean(name, dir(module))}")
    return found


def require_given(names: Iterable[str]) -> None:
    if missing := [name for name in names if name not in GIVEN]:
        raise UserError(
            f"This run was passed functions in Python, and stores only their names: "
            f"{', '.join(missing)}. Pass the same `env` and `pool_file` again, as in "
            "rapport.evaluate(run, env=..., pool_file=...) or rapport.train(env, resume=run, "
            "pool_file=...). Commands can find only functions at the top level of a module."
        )


def add_to_path(folder: Path) -> None:
    """Put it last, where it hides no package."""
    # An editable install is searched only after the whole path.
    for each in map(str, [ROOT, folder] if has_namesakes(folder) else [folder]):
        if each not in sys.path:
            sys.path.append(each)


def has_namesakes(folder: Path) -> bool:
    """Whether the folder holds something of the user's that could be taken for our packages."""
    entries = (folder / f"{name}{suffix}" for name in OWN_NAMES for suffix in ("", ".py"))
    return any(entry.exists() for entry in entries) and not folder.samefile(ROOT)


def namesake_file(name: str) -> Path | None:
    """The user's own `environment.py` or the like on the path, which `import` would not find."""
    files = (Path(folder, f"{name}.py").resolve() for folder in sys.path if name in OWN_NAMES)
    return next((each for each in files if each.is_file() and not each.parent.samefile(ROOT)), None)


def _import_aside(file: Path) -> ModuleType:
    alias = ALIAS_PREFIX + file.stem
    if getattr(sys.modules.get(alias), "__file__", None) != str(file):
        spec = importlib.util.spec_from_file_location(alias, file)
        assert spec and spec.loader
        sys.modules[alias] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[alias])
        except BaseException:
            del sys.modules[alias]
            raise
    return sys.modules[alias]
