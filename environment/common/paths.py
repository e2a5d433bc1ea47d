"""Paths as users type them."""

import os
from pathlib import Path

from environment.common.errors import UserError


def user_path(text: str | Path) -> Path:
    """With `~` expanded. `~name` is that user's home, or a file that really has this name."""
    path = Path(text)
    try:
        return path.expanduser()
    except RuntimeError:
        if os.path.lexists(path.parts[0]):
            return path.absolute()
        raise UserError(
            f"{text}: there is no home folder {path.parts[0]}. For a path in your own, start "
            "with ~/, and for one here, with ./"
        ) from None
