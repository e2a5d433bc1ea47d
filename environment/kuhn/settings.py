"""Kuhn poker's settings."""

import pydantic

from environment.common.settings import Count
from environment.game import DrawnPoolSettings


class KuhnSettings(DrawnPoolSettings):
    """Kuhn poker"""

    allow_all_opponents: bool = False
    """Peers also make dominated choices: they may bet a Q, call with a J, and check or fold a K."""
    train_pool_size: Count = pydantic.Field(40, le=10_000)
    """Peer sets to train against."""
    validation_pool_size: Count = pydantic.Field(10, le=10_000)
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: Count = pydantic.Field(10, le=10_000)
    """Held-out peer sets, played only once training has ended."""
