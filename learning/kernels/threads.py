"""Running a compiled function on as many threads as torch has been given."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import torch


def in_parallel(kernel: Callable[..., None], shares: int, *arguments: Any) -> None:
    """`kernel(share, shares, *arguments)` for each share. It must be compiled with `nogil`."""
    if shares == 1:
        return kernel(0, 1, *arguments)
    others = [_pool(os.getpid()).submit(kernel, n, shares, *arguments) for n in range(1, shares)]
    try:
        kernel(0, shares, *arguments)
    finally:
        wait(others)  # Even after Ctrl-C, since they write to memory that the caller owns.
    for other in others:
        other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Its threads sleep while they wait, so runs can share a machine. A fork has none of them."""
    return ThreadPoolExecutor(os.cpu_count(), "kernel", torch.set_flush_denormal, (True,))
