"""Setting the process up for fast, repeatable arithmetic."""

import ctypes
import os
import platform

import psutil
import torch

from environment import UserError
from environment.common import processes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def usable_cores() -> int:
    """Physical ones: a second thread on a core does not speed up matrix products."""
    return min(psutil.cpu_count(logical=False) or 1, processes.usable_cores())


def prepare(threads: int | None, cuda: bool = True, deterministic: bool = False) -> torch.device:
    """Set the threads and the allocator, and choose the device."""
    # Adam's moments for unused weights decay into denormals, on which a CPU crawls.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads or usable_cores())
    _keep_freed_memory()
    if not (cuda and torch.cuda.is_available()):
        return torch.device("cpu")
    if deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(deterministic)
    torch.cuda.init()
    return torch.device("cuda")


def require_gpu(name: str) -> None:
    """Refuse `cuda` or `cuda:N` if there is no such GPU. The latter becomes the current one."""
    index, count = torch.device(name).index, torch.cuda.device_count()
    if (index or 0) >= count:
        raise UserError(f"--device {name}: this machine has {count} CUDA GPUs. Try --device auto.")
    if index is not None:
        torch.cuda.set_device(index)


def _keep_freed_memory() -> None:
    """glibc returns each activation's pages to the system, and then faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)
