"""Hanabi's settings."""

from typing import Literal

from environment.game import DrawnPoolSettings, PoolSize


class HanabiSettings(DrawnPoolSettings):
    """Hanabi"""

    any_seat = True

    variant: Literal["small", "full"] = "small"
    """Small has 2 colours, hands of 2, 3 hints and 1 life. Full has 5, 5, 8 and 3."""
    train_pool_size: PoolSize = 28
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 14
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 28
    """Held-out peer sets, played only once training has ended."""
