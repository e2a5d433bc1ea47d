"""One writer for each folder, also when the folder is deleted and made again."""

import secrets
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Self

import filelock

from environment import UserError
from environment.common.errors import cannot

_held: weakref.WeakValueDictionary[Path, "FolderLock"] = weakref.WeakValueDictionary()


class FolderLost(UserError):
    """The folder at a locked path is gone, or no longer the one that was locked."""


class FolderLock:
    """A file lock keeps others out only while its file is there. So the holder also leaves a
    token in the folder, and looks for it at every write."""

    def __init__(self, path: Path, if_taken: str | None = None) -> None:
        self.path, self._token = path, secrets.token_hex(16).encode()
        try:
            self.absolute_path = path.absolute()
            require_held(self.absolute_path)
            self._lock = filelock.FileLock(self.absolute_path / ".lock")
            self.absolute_path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
            try:
                (self.absolute_path / ".owner").write_bytes(self._token)
            except OSError:
                self._lock.release()
                raise
        except filelock.Timeout:
            raise UserError(if_taken or f"Another process is training in {path}.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {path}: {error.strerror}.") from None
        _held[self.absolute_path] = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def require_held(self) -> None:
        is_held = False
        with cannot("write to", self.path), suppress(FileNotFoundError, NotADirectoryError):
            is_held = (self.absolute_path / ".owner").read_bytes() == self._token
        if not is_held:
            raise FolderLost(
                f"{self.path} was deleted, moved or taken over while this command worked in it. "
                "It stops, and leaves what is there now as it is."
            )

    def close(self) -> None:
        if _held.get(self.absolute_path) is self:
            del _held[self.absolute_path]
        self._lock.release()


def require_held(path: Path) -> None:
    """Refuse to write at `path` if this process has lost a folder above it."""
    with suppress(FileNotFoundError):  # The working directory may be gone.
        path = path.absolute()
    for lock in filter(None, map(_held.get, path.parents)):
        lock.require_held()
