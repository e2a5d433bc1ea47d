"""What each fast path gains, by turning them off in turn: `python -m benchmarks.fast_paths`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.measure import median_seconds, print_machine
from learning import Trainer, configure
from learning.model.layers import MLP

STUDENT = {"teacher_steps": 0, "policy_cls_warmup_steps": 0}
WORKLOADS: dict[str, tuple[str, str, dict[str, Any], int]] = {
    "Overcooked's student": ("Overcooked", "rapport", STUDENT, 1),
    "JaxMARL's workload": ("OvercookedAI", "jaxmarl", {}, 5),
    "CartPole": ("CartPole-v1", "default", {"num_mini_batch": 8}, 5),
}
SWITCHES = {
    "all on": [],
    "autograd for every gradient": ["learning.algo.fused_ppo.DirectGradients.of"],
    "and torch's PPO loss": ["learning.algo.fused_ppo.FusedLoss.suits"],
    "and torch's layers": ["learning.kernels.dense.DenseStack.suits"],
    "and torch's sampling and standardising": [
        "learning.model.distributions.is_plain",
        "learning.model.inputs.is_plain",
    ],
}


def updates(trainer: Trainer, count: int, declined: list[str]) -> None:
    with ExitStack() as patches:
        for name in declined:
            patches.enter_context(patch(name, lambda *arguments: None))
        for _ in range(count):
            trainer.update()


def compare(title: str, game: str, recipe: str, flags: dict[str, Any], count: int) -> None:
    trainer = Trainer(configure(game, recipe, threads=1, cuda=False, **flags))
    works: dict[str, Callable[[], object]] = {}
    declined: list[str] = []
    for name, more in SWITCHES.items():
        declined = declined + more
        works[name] = partial(updates, trainer, count, declined)
    print(title)
    for name, seconds in median_seconds(works, rounds=3).items():
        print(f"  {name}: {count * trainer.rollout_size / seconds:,.0f} steps/s")


def bfloat16(samples: int = 1125, times: int = 50) -> None:
    """A minibatch through the student's actor, forward and back."""
    mlp, x = MLP(139, [128, 128], "elu", 6), torch.randn(samples, 139)

    def passes(is_half: bool) -> None:
        with ExitStack() as stack:
            if is_half:
                stack.enter_context(patch("learning.kernels.dense.DenseStack.suits", lambda *_: 0))
                stack.enter_context(torch.autocast("cpu", torch.bfloat16, cache_enabled=False))
            for _ in range(times):
                mlp(x).sum().backward()

    seconds = median_seconds({"half": partial(passes, True), "full": partial(passes, False)}, 5)
    print(f"torch's layers in bfloat16: {seconds['full'] / seconds['half']:.2f} times our float32")


if __name__ == "__main__":
    print_machine()
    for workload, arguments in WORKLOADS.items():
        compare(workload, *arguments)
    bfloat16()
