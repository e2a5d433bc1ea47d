"""Numba's decorators, with a cache wherever one can be written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(**options)(function)
    # With no folder to write to, each process compiles for itself.
    with suppress(RuntimeError, AttributeError):  # NUMBA_DISABLE_JIT gives the function back.
        dispatcher.enable_caching()
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    return compiled(function, inline="always")
