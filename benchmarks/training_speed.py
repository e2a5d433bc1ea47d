"""How near training comes to the machine's limit: `python -m benchmarks.training_speed`."""

import math
from collections.abc import Callable
from functools import partial

import torch

from benchmarks.measure import median_seconds, peak_gigabytes, print_machine
from environment import Task
from learning import Trainer, configure

PAPER_FLOP, JAXMARL_FLOP = 4.1e6, 2.85e6
"""For each step, counting the products with zeros."""
PRODUCTS, SHAPE = 300, (4096, 128, 128)
KITCHENS, KITCHEN_STEPS = 1024, 500


def on_threads(threads: int, work: Callable[[], object], times: int) -> Callable[[], None]:
    def repeat() -> None:
        torch.set_num_threads(threads)
        for _ in range(times):
            work()

    return repeat


def products() -> dict[str, Callable[[], None]]:
    left, right, result = torch.randn(SHAPE[:2]), torch.randn(SHAPE[1:]), torch.empty(SHAPE[:2])
    plain = partial(torch.mm, left, right, out=result)
    onednn = partial(torch.ops.mkldnn._linear_pointwise, left, right, None, "none", [], "")
    return {
        "torch.mm": on_threads(1, plain, PRODUCTS),
        "oneDNN": on_threads(1, onednn, PRODUCTS),
        "oneDNN on two": on_threads(2, onednn, PRODUCTS),
    }


def flops(seconds: float) -> float:
    return PRODUCTS * 2 * math.prod(SHAPE) / seconds


def paper_recipe() -> None:
    trainer = Trainer(configure("Overcooked", "paper", policy_cls_warmup_steps=0, cuda=False))
    updates = {"one": on_threads(1, trainer.update, 1), "two": on_threads(2, trainer.update, 1)}
    seconds = median_seconds(products() | updates, rounds=3)
    rates = {name: flops(seconds[name]) for name in ("torch.mm", "oneDNN")}
    print(", ".join(f"{name}: {rate / 1e9:.0f} GFLOP/s" for name, rate in rates.items()))
    speed = trainer.rollout_size / seconds["one"]
    share = speed * PAPER_FLOP / max(rates.values())
    print(f"--recipe paper, one thread: {speed:,.0f} steps/s, {share:.0%} of the faster one")
    gains = seconds["one"] / seconds["two"], seconds["oneDNN"] / seconds["oneDNN on two"]
    print("two threads: {:.2f} times one; for oneDNN's products alone, {:.2f}".format(*gains))
    print(f"peak memory: {peak_gigabytes():.2f} GB")


def jaxmarl_workload(updates: int = 10) -> None:
    trainer = Trainer(configure("OvercookedAI", "jaxmarl", cuda=False))
    works = {"torch.mm": products()["torch.mm"], "ours": on_threads(1, trainer.update, updates)}
    seconds = median_seconds(works, rounds=7)
    speed = updates * trainer.rollout_size / seconds["ours"]
    share = speed * JAXMARL_FLOP / flops(seconds["torch.mm"])
    print(f"JaxMARL's workload: {speed:,.0f} joint steps/s, {share:.0%} of torch.mm's limit")


def kitchen_alone() -> None:
    task = Task("Overcooked")
    env = task.make(task.pools.train, KITCHENS, period_episodes=5)
    actions = torch.randint(6, (KITCHEN_STEPS, KITCHENS, 1))

    def play() -> None:
        for action in actions:
            env.step(action)

    seconds = median_seconds({"play": play}, rounds=3)["play"]
    print(f"{KITCHENS:,} kitchens with their peers: {actions.numel() / seconds:,.0f} steps/s")


if __name__ == "__main__":
    print_machine()
    paper_recipe()
    jaxmarl_workload()
    torch.set_num_threads(1)
    kitchen_alone()
