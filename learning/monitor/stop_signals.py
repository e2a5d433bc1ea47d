"""Turning Ctrl-C and SIGTERM into a request to stop once the update in hand is saved."""

import os
import signal
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import Any, Self

# `timeout` and some launchers send one signal twice: to the process, and to its group.
ECHO_SECONDS = 0.5


class StopSignals:
    """A second signal stops at once, and leaves the last checkpoint as it is."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = (signal.SIGINT, signal.SIGTERM)
            self._previous = {number: signal.signal(number, self._receive) for number in numbers}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self.received:
            if time.monotonic() - self._received_at >= ECHO_SECONDS:
                raise KeyboardInterrupt
            return
        self.received, self._received_at = number, time.monotonic()
        # Not print: the signal may have arrived in the middle of one.
        with suppress(OSError):
            os.write(2, b"\nFinishing this update and saving. Interrupt again to stop at once.\n")
