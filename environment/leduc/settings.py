"""Leduc poker's settings."""

from environment.game import PoolSize
from environment.pools.paired import PairedPoolSettings


class LeducSettings(PairedPoolSettings):
    """Leduc poker"""

    train_pool_size: PoolSize = 196
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 49
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 49
    """Held-out peer sets, played only once training has ended."""
