"""How near training comes to the machine's limit: `python -m benchmarks.training_speed`."""

import torch

from benchmarks.measure import median_seconds, peak_gigabytes, print_machine
from environment import Task
from learning import Trainer, configure

FLOP_OF_A_STEP = 4.1e6
PRODUCTS = 500
KITCHENS, KITCHEN_STEPS = 1024, 500


def against_the_limit() -> None:
    trainer = Trainer(configure("Overcooked", "paper", policy_cls_warmup_steps=0, cuda=False))
    left, right, result = torch.randn(4096, 128), torch.randn(128, 128), torch.empty(4096, 128)

    def products() -> None:
        torch.set_num_threads(1)
        for _ in range(PRODUCTS):
            torch.mm(left, right, out=result)

    def update(threads: int) -> None:
        torch.set_num_threads(threads)
        trainer.update()

    seconds = median_seconds(
        {"products": products, "one": lambda: update(1), "two": lambda: update(2)}, rounds=3
    )
    flops = PRODUCTS * 2 * 4096 * 128 * 128 / seconds["products"]
    limit, speed = flops / FLOP_OF_A_STEP, trainer.rollout_size / seconds["one"]
    print(f"float32 products, one thread: {flops / 1e9:.0f} GFLOP/s, or {limit:,.0f} steps/s")
    print(f"--recipe paper, one thread: {speed:,.0f} steps/s, {speed / limit:.0%} of that limit")
    print(f"two threads: {seconds['one'] / seconds['two']:.2f} times one")
    print(f"peak memory: {peak_gigabytes():.2f} GB")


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
    against_the_limit()
    torch.set_num_threads(1)
    kitchen_alone()
