"""The process-wide random generators, and streams that stand in for them.

Environments, peers and plug-ins draw from the global generators, and some reseed them. So a
stream of one's own is swapped in round such code, where a generator object would go unused.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor


class TorchGenerators:
    """`with generators:` makes torch draw from them, and afterwards from what it had before.
    They go on where they left off, and may be entered again from inside."""

    def __init__(self, seed: int) -> None:
        self.cpu = torch.Generator().manual_seed(seed).get_state()
        self.cuda: Tensor | None = None
        """The states, while these generators are not in use."""
        self._seed, self._depth = seed, 0

    def __enter__(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._swap()

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._swap()

    def _swap(self) -> None:
        self.cpu = _exchanged(torch.default_generator, self.cpu)
        if torch.cuda.is_initialized():
            gpu = torch.cuda.default_generators[torch.cuda.current_device()]
            if self.cuda is None:
                self.cuda = torch.Generator(gpu.device).manual_seed(self._seed).get_state()
            self.cuda = _exchanged(gpu, self.cuda)


class Generators(TorchGenerators):
    """Python's and NumPy's too, which take far longer to swap."""

    def __init__(self, seed: int, others_seed: int = 0) -> None:
        super().__init__(seed)
        self._python = random.Random(others_seed).getstate()
        self._numpy: Any = np.random.RandomState(others_seed).get_state()

    def _swap(self) -> None:
        super()._swap()
        python, numpy = random.getstate(), np.random.get_state()
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        self._python, self._numpy = python, numpy


def _exchanged(generator: torch.Generator, state: Tensor) -> Tensor:
    before = generator.get_state()
    generator.set_state(state)
    return before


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
