"""Printing that cannot end a run: whatever the text, and when nobody reads it any more."""

import errno
import functools
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

# Windows reports a closed pipe as EINVAL.
_NOBODY_READS = (errno.EIO, errno.EPIPE, errno.EINVAL)


class _Stream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discarding():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discarding():
            self._stream.flush()

    def _is_a_file(self) -> bool:
        with suppress(OSError):
            return stat.S_ISREG(os.fstat(self._stream.fileno()).st_mode)
        return False

    @contextmanager
    def _discarding(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _NOBODY_READS or self._is_a_file():
                raise
            # Or Python's own last flush would fail, and change the exit status.
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def output_may_close() -> Iterator[None]:
    """Whatever is printed once nobody reads it, by an environment too, is discarded."""
    out, err = (stream and _Stream(stream) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            if out:
                out.flush()


def escape_unencodable_output() -> None:
    """As standard error does already. Windows redirects to cp1252, which has no λ."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def warn(message: str) -> None:
    tqdm.write(f"warning: {message}", file=sys.stderr)


warn_once = functools.cache(warn)
