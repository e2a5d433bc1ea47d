"""Memory of the contrastive loss and of replay: `python -m benchmarks.peak_memory`."""

import multiprocessing
import tempfile
from typing import Any

from benchmarks.measure import peak_gigabytes, print_machine
from learning import Trainer, configure
from learning.files import checkpoint

# Seven rollouts overfill the default replay of 5,000 steps for each environment.
CASES: dict[str, tuple[int, dict[str, Any]]] = {
    "contrastive loss": (2, {"contrastive_coef": 1}),
    "latent DQN, replay full": (7, {"algo": "dqn", "mini_batch_size": 4000, "num_updates": 2}),
}


def peak(updates: int, flags: dict[str, Any]) -> float:
    trainer = Trainer(
        configure("Overcooked", "paper", policy_cls_warmup_steps=0, cuda=False, threads=1, **flags)
    )
    for _ in range(updates):
        trainer.update()
    with tempfile.TemporaryFile() as file:
        checkpoint.dump(trainer.state_dict(), file)
    return peak_gigabytes()


if __name__ == "__main__":
    print_machine()
    for name, case in CASES.items():
        with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
            print(f"--recipe paper with {name}: {fresh_process.apply(peak, case):.2f} GB")
