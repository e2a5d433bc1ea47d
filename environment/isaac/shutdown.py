"""Keeping a failure's exit status from Isaac Sim, whose `close()` ends the process with status 0.

Isaac Sim closes itself in an exit handler, and Isaac Lab closes it on Ctrl-C and SIGTERM too.
"""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from environment.common.errors import AFTER_COMMAND

_ISAAC_SIM = ("isaacsim", "omni.kit.app")


def keep_status(status: int = 0) -> None:
    """Make a failed process end before the exit handlers that have been registered so far."""
    atexit.unregister(_exit_if_failed)
    if any(name in sys.modules for name in _ISAAC_SIM):
        atexit.register(_exit_if_failed, status)


@contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """Undo what the code inside does to the handlers of Ctrl-C and SIGTERM."""
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in before.items():
                if handler is not None:  # None stands for one that Python did not install.
                    signal.signal(number, handler)


def _exit_if_failed(status: int) -> None:
    # At a prompt, the last exception did not end the process.
    uncaught = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    if uncaught is not None:
        status = 130 if isinstance(uncaught, KeyboardInterrupt) else 1
    if status:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)


AFTER_COMMAND.append(keep_status)
