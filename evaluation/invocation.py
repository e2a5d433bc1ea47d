"""How the user starts an evaluation command."""

import shlex
import sys
from pathlib import Path


def program() -> str:
    """The installed command, if an installed command is what is running."""
    is_installed = Path(sys.argv[0]).stem.startswith("rapport-")
    return "rapport-eval" if is_installed else "python -m evaluation"


def command_line(name: str, folder: Path, *flags: str) -> str:
    """Quoted for a shell."""
    place = f"./{folder}" if str(folder).startswith("-") else str(folder)
    return f"{program()} {shlex.join([name, place, *flags])}"
