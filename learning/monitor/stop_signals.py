"""Turning Ctrl-C and SIGTERM into a request to stop once the update in hand is saved."""

import os
import signal
import threading
from types import FrameType
from typing import Any, Self


class StopSignals:
    """A second signal stops at once, and leaves the last checkpoint as it is."""

    def __init__(self) -> None:
        self.received: int | None = None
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
            raise KeyboardInterrupt
        self.received = number
        # Not print: the signal may have arrived in the middle of one.
        os.write(2, b"\nFinishing this update and saving. Interrupt again to stop at once.\n")
