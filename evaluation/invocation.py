"""How the user starts a command, and what the commands of every package do with its options.

The short help uses this module, so it must import nothing slow.
"""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from environment import Settings

Group = TypeVar("Group", bound="Settings")
_INSTALLED = {"evaluation": "rapport-eval", "experiments": "rapport-experiments"}
_OF_EVALUATION = {"evaluate": "run", "report": "report", "render": "render"}
_OF_RAPPORT_ALONE = ("export", "list", "recipe", "check")


def program(package: str = "evaluation") -> str:
    """The installed command, if an installed command is what is running."""
    is_installed = Path(sys.argv[0]).stem.startswith("rapport")
    return _INSTALLED.get(package, package) if is_installed else f"python -m {package}"


def spelling(command: str) -> str:
    """How to type one of `rapport`'s commands, in the style of the one that is running."""
    running = Path(sys.argv[0])
    is_rapport = running.stem == "rapport" or running.parts[-2:] == ("rapport", "__main__.py")
    if is_rapport or command in _OF_RAPPORT_ALONE:
        return f"{program('rapport')} {command}"
    if command == "train":
        return "rapport-train" if running.stem == "rapport-train" else "python train.py"
    if command in _OF_EVALUATION:
        return f"{program()} {_OF_EVALUATION[command]}"
    return f"{program('experiments')} {command}"


def command_line(name: str, folder: Path, *flags: str) -> str:
    """An evaluation command, quoted for a shell."""
    path = f"./{folder}" if str(folder).startswith("-") else str(folder)
    return f"{spelling('evaluate' if name == 'run' else name)} {shlex.join([path, *flags])}"


def modules_before_torch() -> list[str]:
    """The modules that refuse to load after torch. An environment's package lists them in its
    import_first.json, since importing the package itself would load torch."""
    files = sorted(Path(__file__).parents[1].glob("environment/*/import_first.json"))
    return [name for file in files for name in json.loads(file.read_bytes())]


def take(group: type[Group], options: dict[str, Any], **defaults: Any) -> Group:
    """Read a group of settings, and remove them from `options`."""
    given = {name: options.pop(name) for name in group.model_fields if name in options}
    return group.read(defaults | given)
