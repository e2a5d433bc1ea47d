"""Running the user's code, and saying what went wrong inside it."""

import traceback
from typing import Any

from environment.common import errors
from environment.common.errors import ExitGuard, UserError, missing_extra
from environment.common.output import warn_once

EXTRAS = {
    "mujoco": "mujoco",
    "Box2D": "box2d",
    "pygame": "games",
    "mpe2": "games",
    "shimmy": "hanabi",
    "pyspiel": "hanabi",
}
"""The project's extra that installs each optional module."""
FAILURES = (Exception, SystemExit)
"""Outside code that exits has failed, whatever its status: the run is not finished."""


def failure(culprit: str, error: BaseException) -> UserError:
    """An exception in outside code as one message: what it was and where it began."""
    origin = error
    while origin.__cause__ is not None:
        origin = origin.__cause__
    module = (origin.name or "").partition(".")[0] if isinstance(origin, ImportError) else ""
    if isinstance(origin, ModuleNotFoundError) and module in EXTRAS:
        return missing_extra(culprit, module, EXTRAS[module])
    if isinstance(error, UserError):
        return UserError(f"{culprit}: {error}")
    frames = traceback.extract_tb(origin.__traceback__)
    theirs = [frame for frame in frames if frame.filename not in (__file__, errors.__file__)]
    theirs = [frame for frame in theirs if frame.name != "exit"]  # wandb wraps sys.exit.
    where = "".join(f" ({at.filename}, line {at.lineno}, in {at.name})" for at in theirs[-1:])
    if isinstance(error, SystemExit):
        return UserError(f"{culprit} tried to end the program with exit({error.code!r}){where}")
    return UserError(f"{culprit} raised {type(error).__name__}: {error}{where}")


def close_or_warn(env: Any) -> None:
    """The work is done by then, and an error here must not lose it or hide an earlier one."""
    try:
        with ExitGuard():
            env.close()
    except FAILURES as error:
        warn_once(str(failure("The environment's close()", error)))
