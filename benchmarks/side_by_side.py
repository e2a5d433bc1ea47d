"""Two default runs that share a machine: `python -m benchmarks.side_by_side`.

Each has a thread for every core, as `python train.py --env-name Overcooked` has. The student is
timed, since it makes the most calls into torch's own threads.
"""

import multiprocessing
import time
from typing import Any

from learning import Trainer, configure

SECONDS = 10


def train(start: Any, rates: Any) -> None:
    trainer = Trainer(configure("Overcooked", teacher_steps=0, policy_cls_warmup_steps=0))
    trainer.update()
    start.wait()
    began, first = time.perf_counter(), trainer.step
    while (elapsed := time.perf_counter() - began) < SECONDS:
        trainer.update()
    rates.put((trainer.step - first) / elapsed)


def rates_of(runs: int) -> list[float]:
    context = multiprocessing.get_context("spawn")
    start, rates = context.Barrier(runs), context.Queue()
    for _ in range(runs):
        context.Process(target=train, args=(start, rates)).start()
    return [rates.get(timeout=30 * SECONDS) for _ in range(runs)]


if __name__ == "__main__":
    (alone,), together = rates_of(1), rates_of(2)
    shares = " and ".join(f"{rate / alone:.0%}" for rate in together)
    print(f"one run: {alone:,.0f} steps/s; two at once keep {shares} of that")
