"""The cost of acting in a history ten times as long: `python -m benchmarks.acting_cost`."""

from collections.abc import Callable
from typing import Any

import torch

from benchmarks.measure import median_seconds, print_machine
from learning import Trainer, configure
from learning.acting.player import Player

ENCODERS: dict[str, dict[str, Any]] = {
    "mean": {},
    "max": {"agg_func": "max"},
    "attn": {"agg_func": "attn"},
    "window": {"pop_oldest_episode": True},
    "transformer": {"encoder_base": "tf"},
}
SHORT, LONG, HORIZON, PIECES = 5, 50, 40, 10


def actor(history_size: int, flags: dict[str, Any]) -> Callable[[], None]:
    """Each call plays a tenth of the long period, so that the calls cover every length."""
    config = configure(
        "Overcooked", "paper", history_size=history_size, threads=1, cuda=False, **flags
    )
    trainer = Trainer(config)
    env, player = trainer.collector.env, Player(trainer.policy, trainer.setup.num_rows)

    @torch.no_grad()
    def play() -> None:
        seen = env.observe()
        for _ in range(LONG * HORIZON // PIECES):
            decision = player.decide(seen)
            action = decision.distribution.sample()
            step = env.step(action)
            player.observe(decision, action, step)
            seen = step.next

    return play


if __name__ == "__main__":
    print_machine()
    for name, flags in ENCODERS.items():
        seconds = median_seconds({str(n): actor(n, flags) for n in (SHORT, LONG)}, PIECES - 1)
        short, long = (1e6 * each / (LONG * HORIZON // PIECES) for each in seconds.values())
        print(
            f"{name}: {short:.0f} µs a step of 72 kitchens with {SHORT} episodes, "
            f"{long:.0f} µs with {LONG} ({long / short - 1:+.0%})"
        )
