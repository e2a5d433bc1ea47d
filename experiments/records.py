"""The JSON files in which a command notes what it has done, so that it can go on from there."""

import json
from pathlib import Path
from typing import Any

from learning.files.checkpoint import write_atomically
from learning.files.folder_lock import require_held


def read_record(path: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_record(path: Path, content: Any, **layout: Any) -> None:
    """`layout` is for `json.dumps`."""
    require_held(path)
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, f"{json.dumps(content, **layout)}\n".encode())


def as_recorded(content: dict[str, Any]) -> dict[str, Any]:
    """As it will be read back, with lists for tuples."""
    return dict(json.loads(json.dumps(content)))
