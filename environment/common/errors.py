"""Errors that are the user's to fix, and how commands show them."""

import argparse
import difflib
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from environment.common.output import escape_unencodable_output, output_may_close

# torch's CPU allocator, CUDA's libraries and MuJoCo have no exception type for it.
_WORDING = re.compile("out of memory|allocate memory|not enough memory|bad_alloc|ALLOC_FAILED")


class UserError(ValueError):
    """A mistake in a flag, file or environment. Commands show it without a traceback."""


class NoEffect(UserError):
    """The setting `name` would do nothing beside the others, maybe for lack of a `switch`."""

    def __init__(self, name: str, message: str, switch: str = "") -> None:
        super().__init__(message)
        self.name, self.switch = name, switch


class MissingSignal(UserError):
    """A setting needs a signal that the environment does not report."""


def missing_extra(who: str, needed: str, extra: str) -> UserError:
    return UserError(
        f"{who} needs {needed}, which is not installed. In the project's folder, "
        f'run: pip install ".[{extra}]"'
    )


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that names the nearest known word, or nothing when none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {prefix}{by_lower_case[nearest[0]]}?" if nearest else ""


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """A `sys.exit()` in an environment, a peer or a plugin must not pass for success."""
    try:
        yield
    except SystemExit as error:
        frames = traceback.extract_tb(error.__traceback__)
        if not error.code and any(each.filename == argparse.__file__ for each in frames):
            raise  # The end of --help.
        # Not `exit` itself, which the interpreter and wandb both wrap.
        *_, origin = (each for each in frames if each.name != "exit" and "<" not in each.filename)
        raise UserError(
            f"The work is unfinished: {origin.name} ({origin.filename}, line {origin.lineno}) "
            f"raised SystemExit({error.code!r})."
        ) from error


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, turning a user's mistake into a message and status 2."""
    escape_unencodable_output()
    with output_may_close():
        try:
            with exits_as_errors(), failed_allocations_as(UserError):
                return command()
        except UserError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 130


@contextmanager
def failed_allocations_as(kind: type[Exception]) -> Iterator[None]:
    """Turn a failed allocation into `kind` with advice, whichever library it failed in."""
    try:
        yield
    except kind:
        raise
    except Exception as error:
        if not (isinstance(error, MemoryError) or _WORDING.search(str(error))):
            raise
        detail = str(error).partition("\n")[0]
        raise kind(
            "Out of memory. Use fewer environments or steps, a shorter history, smaller networks "
            f"or more minibatches. {detail}".strip()
        ) from error
