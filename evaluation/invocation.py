"""How the user starts a command, and what the commands of every package do with its options."""

import shlex
import sys
from pathlib import Path
from typing import Any, TypeVar

from environment import Settings

Group = TypeVar("Group", bound=Settings)
_INSTALLED = {"evaluation": "rapport-eval", "experiments": "rapport-experiments"}


def program(package: str = "evaluation") -> str:
    """The installed command, if an installed command is what is running."""
    is_installed = Path(sys.argv[0]).stem.startswith("rapport-")
    return _INSTALLED[package] if is_installed else f"python -m {package}"


def command_line(name: str, folder: Path, *flags: str) -> str:
    """An evaluation command, quoted for a shell."""
    place = f"./{folder}" if str(folder).startswith("-") else str(folder)
    return f"{program()} {shlex.join([name, place, *flags])}"


def take(group: type[Group], options: dict[str, Any], **defaults: Any) -> Group:
    """Read a group of settings, and remove them from `options`."""
    given = {name: options.pop(name) for name in group.model_fields if name in options}
    return group.read(defaults | given)
