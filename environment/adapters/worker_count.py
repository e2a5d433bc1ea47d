"""Whether workers are worth their pipes, and how many to start."""

import math
import multiprocessing
import os
from collections.abc import Callable

import psutil

from environment.common.processes import usable_cores

# What a step through pipes costs: to wake each worker, and to pickle each environment's answer.
WORKER_SECONDS = 400e-6
COPY_SECONDS = 15e-6
WORTHWHILE = 0.8
"""Workers must bring a step's time below this share of its time without them."""


def free_cores() -> int:
    """Usable cores that other programs leave idle. One unit of the load is this process."""
    others = max(psutil.getloadavg()[0] - 1, 0)
    return max(min(usable_cores(), round((os.cpu_count() or 1) - others)), 1)


def worker_count(in_process: bool | None, num_envs: int, step_seconds: Callable[[], float]) -> int:
    """How many workers to start; 0 to step in this process."""
    if in_process is not None:
        return 0 if in_process else min(usable_cores(), num_envs)
    most = min(free_cores(), num_envs)
    if most == 1 or multiprocessing.current_process().daemon:
        return 0
    step = step_seconds()
    seconds = {
        count: math.ceil(num_envs / count) * step + count * WORKER_SECONDS + num_envs * COPY_SECONDS
        for count in range(2, most + 1)
    }
    best = min(seconds, key=seconds.__getitem__)
    return best if seconds[best] < WORTHWHILE * num_envs * step else 0
