"""Leduc poker's settings."""

from environment.game import DrawnPoolSettings, PoolSize


class LeducSettings(DrawnPoolSettings):
    """Leduc poker"""

    any_seat = True

    train_pool_size: PoolSize = 56
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 14
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 14
    """Held-out peer sets, played only once training has ended."""
