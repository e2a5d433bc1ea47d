"""Paths as users type them, and the shipped agents whose names can stand for a path."""

import os
from pathlib import Path

from environment.common.errors import UserError

ROOT = Path(__file__).parents[2]
"""The folder that holds our packages: a checkout, or site-packages."""
_FORMER_AGENTS = Path("examples", "agents")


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


def shipped_agents() -> dict[str, Path]:
    """The checkpoints that come with Rapport, by name."""
    return {file.stem: file for file in sorted(ROOT.glob("rapport/agents/*.pt"))}


def shipped_agent(text: str | Path, folder: Path = Path()) -> Path | None:
    """The checkpoint that a name such as `kuhn` stands for, or its path in the first release. None
    for any other text, and if `folder` has a file or a run at that path."""
    written = user_path(text)
    path = folder / written
    if any(map(os.path.isfile, (path, path / "checkpoints" / "latest.pt", path / "config.yaml"))):
        return None
    for name, file in shipped_agents().items():
        former = _FORMER_AGENTS / file.name
        if written in (Path(name), former) or path.resolve() == ROOT.resolve() / former:
            return file
    return None
