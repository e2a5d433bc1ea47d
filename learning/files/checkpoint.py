"""Files of tensors and plain data: written atomically, and read without running code."""

import io
import os
import pickle
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch

from environment import UserError
from environment.common.paths import shipped_agent, user_path
from learning.files.folder_lock import require_held
from learning.files.migrations import upgrade

FORMAT_VERSION = 1
_REPLACE_WAITS = (0.01, 0.05, 0.2, *[0.5] * 60)
_ARRAY = "__array__"


def write_atomically(path: Path, content: bytes | Callable[[BinaryIO], None]) -> None:
    """Whatever happens meanwhile, `path` holds either its old content or all of the new."""
    partial = path.with_name(f".{path.name}.partial")
    require_held(path)
    try:
        with partial.open("wb") as file:
            content(file) if callable(content) else file.write(content)
            file.flush()
            os.fsync(file.fileno())
        require_held(path)  # Again, since the process may have been suspended meanwhile.
        _replace(partial, path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while a reader, or a virus scanner, has either file open."""
    for seconds in _REPLACE_WAITS:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(seconds)
    partial.replace(path)


def dump(state: dict[str, Any], file: BinaryIO, kind: str = "checkpoint") -> None:
    plain = {"format": f"rapport {kind}", "version": FORMAT_VERSION, **_to_plain(state)}
    try:
        torch.save(plain, file)
    except RuntimeError as error:
        # torch hides a full disk behind an error of its own.
        raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def serialise(state: dict[str, Any], kind: str = "checkpoint") -> bytes:
    buffer = io.BytesIO()
    dump(state, buffer, kind)
    return buffer.getvalue()


def read(path: Path, kind: str = "checkpoint") -> dict[str, Any]:
    """The saved state, with its tensors on the CPU wherever they were made."""
    try:
        with Path(path).open("rb") as file, zipfile.ZipFile(file) as archive:
            if archive.testzip():
                raise UserError(f"{path} is damaged: its checksums do not match.")
            file.seek(0)
            state = torch.load(file, map_location="cpu", weights_only=True)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or 'it is damaged'}.") from None
    except (zipfile.BadZipFile, EOFError):
        raise UserError(f"{path} is cut short, or is not a Rapport {kind}.") from None
    except pickle.UnpicklingError:
        raise UserError(f"{path} is not a Rapport {kind}: it holds more than plain data.") from None
    except (RuntimeError, UnicodeError):
        raise UserError(f"{path} is damaged, or is not a Rapport {kind}.") from None
    if not isinstance(state, dict) or state.get("format") != f"rapport {kind}":
        raise UserError(f"{path} is not a Rapport {kind}.")
    if not isinstance(state.get("version"), int):
        raise UserError(f"{path} is damaged: it has no format version.")
    if state["version"] > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {state['version']}, newer than the {FORMAT_VERSION} that "
            "this Rapport reads: upgrade Rapport."
        )
    upgrade(state)
    return dict(_from_plain(state))


def locate(path: str | Path) -> Path:
    """A checkpoint file itself, the latest one of a run folder, or else a shipped agent."""
    path = user_path(path)
    if path.is_file():
        return path
    latest = path / "checkpoints" / "latest.pt"
    if latest.is_file():
        return latest
    if (path / "config.yaml").is_file():
        raise UserError(f"The run in {path} has no checkpoint yet: {latest} is missing.")
    if shipped := shipped_agent(path):
        return shipped
    if path.is_dir():
        raise UserError(f"{path} is not a run folder: it has no checkpoints/latest.pt.")
    raise UserError(f"There is no run folder or checkpoint at {path}.")


def _to_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {_ARRAY: torch.from_numpy(value.copy())}
    if isinstance(value, dict):
        return {key: _to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_to_plain, value))
    if value is None or type(value) in (bool, int, float, str) or torch.is_tensor(value):
        return value
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"Saved state must be tensors, arrays and plain data, not {type(value)}.")


def _from_plain(value: Any) -> Any:
    if isinstance(value, dict):
        if _ARRAY in value:
            return value[_ARRAY].numpy()
        return {key: _from_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_from_plain, value))
    return value
