"""The process-wide random generators, from which outside environments may draw."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """Whatever is drawn or seeded inside leaves no trace."""
    python, numpy = random.getstate(), np.random.get_state()
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices=gpus):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Every global generator starts from `seed`, and is afterwards as it was."""
    with global_generators_kept():
        seed_global_generators(seed % 2**32)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)
        yield
