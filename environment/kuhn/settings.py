"""Kuhn poker's settings."""

from environment.game import DrawnPoolSettings, PoolSize


class KuhnSettings(DrawnPoolSettings):
    """Kuhn poker"""

    drawing = ("allow_all_opponents",)

    allow_all_opponents: bool = False
    """Peers also make dominated choices: they may bet a Q, call with a J, and check or fold a K."""
    train_pool_size: PoolSize = 40
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 10
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 10
    """Held-out peer sets, played only once training has ended."""
