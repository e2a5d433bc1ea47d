"""Turning Ctrl-C, SIGTERM and SIGHUP into a request to stop once the update in hand is saved."""

import os
import signal
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import Any, ClassVar, Self

# `timeout` and some launchers send one signal twice: to the process, and to its group.
ECHO_SECONDS = 0.5
_HANGUP = getattr(signal, "SIGHUP", None)


class StopSignals:
    """A second signal stops at once, and leaves the last checkpoint as it is."""

    _active: ClassVar[list["StopSignals"]] = []

    def __init__(self) -> None:
        self.received: int | None = None
        self._interrupted_at: float | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            # Under nohup it is ignored, and must stay so.
            if _HANGUP and signal.getsignal(_HANGUP) != signal.SIG_IGN:
                numbers.append(_HANGUP)
            self._previous = {number: signal.signal(number, self._receive) for number in numbers}
        self._active.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        self._active.remove(self)
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @classmethod
    def request(cls) -> bool:
        """Ask, from any thread, as a first SIGTERM would. False if nothing is listening."""
        listening = list(cls._active)
        for each in listening:
            each.received = each.received or signal.SIGTERM
        return bool(listening)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        # A hangup is nobody's impatience: it comes from both the shell and the terminal.
        if number != _HANGUP:
            if self._interrupted_at is None:
                self._interrupted_at = time.monotonic()
            elif time.monotonic() - self._interrupted_at >= ECHO_SECONDS:
                raise KeyboardInterrupt
        if self.received:
            return
        self.received = number
        # Not print: the signal may have arrived in the middle of one.
        with suppress(OSError):
            os.write(2, b"\nFinishing this update and saving. Interrupt again to stop at once.\n")
