"""Hanabi's settings."""

from typing import Literal

from environment.game import PoolSize
from environment.pools.paired import PairedPoolSettings


class HanabiSettings(PairedPoolSettings):
    """Hanabi"""

    variant: Literal["small", "full"] = "small"
    """Small has 2 colours, hands of 2, 3 hints and 1 life. Full has 5, 5, 8 and 3."""
    own_hint: bool = False
    """The observation also says which cards the seat's own last move touched, if it was a hint. The
    partner's answer then stands beside it, and a convention is learned sooner."""
    train_pool_size: PoolSize = 98
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 49
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 49
    """Held-out peer sets, played only once training has ended."""
