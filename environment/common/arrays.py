"""What compiled games are written with: array types, Numba's decorators, and random streams."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = NDArray[np.int64]
"""Indices of environments, in rising order."""


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit`, with a cache wherever one can be written."""
    dispatcher = numba.njit(**options)(function)
    # With no folder to write to, each process compiles for itself.
    with suppress(RuntimeError, AttributeError):  # NUMBA_DISABLE_JIT gives the function back.
        dispatcher.enable_caching()
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    return compiled(function, inline="always")


def random_streams(seed: int, count: int) -> Array:
    """One 64-bit state for each row, so that saving this array saves all of its randomness."""
    return np.random.SeedSequence(seed).generate_state(count, np.uint64).view(np.int64)


def child_seed(seed: int, *purpose: int) -> int:
    """A seed for one purpose, unrelated to the seeds for others."""
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1)[0])


@compiled
def uniform(streams: Array, row: int) -> float:
    """The row's next draw from [0, 1), by SplitMix64."""
    bits = np.uint64(streams[row]) + np.uint64(0x9E3779B97F4A7C15)
    streams[row] = np.int64(bits)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@compiled
def uniforms(streams: Array, rows: Rows, count: int) -> Array:
    """[rows, count]: each row's next draws from [0, 1)."""
    draws = np.empty((len(rows), count))
    for index, row in enumerate(rows):
        for column in range(count):
            draws[index, column] = uniform(streams, row)
    return draws


@compiled
def below(streams: Array, row: int, limit: int) -> int:
    """The row's next draw from 0 .. limit - 1."""
    return int(uniform(streams, row) * limit)
