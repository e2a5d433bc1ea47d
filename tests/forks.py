"""Commands in processes of their own, without the seconds that a new one takes to import torch."""

import multiprocessing
import os
import sys
import time
from contextlib import contextmanager

import pytest
import torch

PATIENCE = 300
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and process groups")


def ready_to_fork():
    return multiprocessing.get_context("fork")


@contextmanager
def forked(function, output=None, env=()):
    """It leads a process group, prints to the file or descriptor `output`, and exits with the
    status that `function` gives."""

    def child():
        os.setsid()
        # OpenMP would wait for ever for threads that an earlier test started in the parent.
        torch.set_num_threads(1)
        torch.set_num_threads = lambda threads: None
        os.environ.update({name: str(value) for name, value in dict(env).items()})
        if output is not None:
            sys.stdout = sys.stderr = open(output, "w", buffering=1)  # noqa: PTH123, SIM115
            for descriptor in (1, 2):
                os.dup2(sys.stdout.fileno(), descriptor)
        sys.exit(function())

    process = ready_to_fork().Process(target=child)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def status_of(process):
    process.join(PATIENCE)
    return process.exitcode


def in_a_fork(function, **options):
    with forked(function, **options) as process:
        return status_of(process)


def wait_until(condition, process=None):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process is None or process.is_alive(), process.exitcode
        assert time.monotonic() < deadline
        time.sleep(0.02)
