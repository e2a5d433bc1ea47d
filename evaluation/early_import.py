"""Isaac Gym refuses to load after torch, so every command imports this module first.

It needs nothing but the standard library, and it imports no code that a stored run names.
"""

import importlib
import importlib.util
import re
import sys
import zipfile
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path

_NAME = re.compile(rb"isaac:[\w.]+:\w")


def import_isaacgym_if_needed(words: Sequence[str]) -> None:
    if "torch" in sys.modules or "isaacgym" in sys.modules:
        return
    if not (importlib.util.find_spec("isaacgym") and any(map(_names_a_task, words))):
        return
    try:
        with redirect_stdout(sys.stderr):  # It announces itself, and --json owns standard output.
            importlib.import_module("isaacgym")
    except Exception as error:
        # The task may not need it. If it does, its own error will only say that torch came first.
        print(f"warning: importing isaacgym raised {error!r}", file=sys.stderr)


def _names_a_task(word: str) -> bool:
    """In itself, or in the run folder, checkpoint, recipe or study that it is the path of."""
    value = word.partition("=")[2] if word.startswith("--") else word
    with suppress(OSError, ValueError, RuntimeError, zipfile.BadZipFile):
        return bool(value and (_NAME.match(value.encode()) or _NAME.search(_stored_at(value))))
    return False


def _stored_at(place: str) -> bytes:
    path = Path(place).expanduser()
    file = path / "checkpoints" / "latest.pt" if path.is_dir() else path
    if not file.is_file():
        return b""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            plain_data = [name for name in archive.namelist() if name.endswith("/data.pkl")]
            return b"".join(map(archive.read, plain_data))
    if file.suffix.lower() not in (".yaml", ".yml", ".json"):
        return b""
    return file.read_bytes().replace(b"\0", b"")  # UTF-16 has one beside each letter.


import_isaacgym_if_needed(sys.argv[1:])
