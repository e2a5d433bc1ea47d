"""Errors that are the user's to fix, and how commands show them."""

import difflib
import sys
from collections.abc import Callable, Iterable

from environment.common.allocation import failed_allocations_as
from environment.common.console import escape_unencodable_output


class UserError(ValueError):
    """A mistake in a flag, file or environment. Commands show it without a traceback."""


class NoEffect(UserError):
    """A setting was given that would do nothing beside the others."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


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


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, turning a user's mistake into a message and status 2."""
    escape_unencodable_output()
    try:
        with failed_allocations_as(UserError):
            return command()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
