"""Predator-prey's settings. The defaults are the benchmark's game."""

from typing import Literal, Self

import pydantic

from environment.common.settings import Count, Horizon, Positive, WeightOrInf
from environment.game import DrawnPoolSettings, PoolSize


class PredatorPreySettings(DrawnPoolSettings):
    """Predator-prey"""

    drawing = ("separate_patterns",)

    scenario: Literal["simple_tag_multi_partial"] = "simple_tag_multi_partial"
    """The only scenario."""
    num_agents: Count = 4
    """Predators and prey together; only 4 is supported."""
    num_good_agents: Count = 2
    """Prey; only 2 is supported."""
    horizon: Horizon = 50
    """Steps before an episode is truncated."""
    init_radius: Positive = pydantic.Field(1.0, le=1000)
    """Agents start within this distance of the centre on each axis."""
    obs_radius: WeightOrInf = 0.2
    """How far an agent sees away from a tower; `inf` shows everything."""
    watch_tower: bool = True
    """A tower stands in each corner, and an agent that touches one sees everything."""
    shaped_reward: bool = True
    """Predators lose, and prey gain, 0.1 for each unit of distance between them. Without this or
    --collide-reward, a predator's reward is always 0."""
    collide_reward: bool = False
    """Predators gain 10 for a catch, and a prey loses 10 for each predator that touches it."""
    collide_reward_once: bool = True
    """A caught prey stays caught. Otherwise it counts as caught only while it is touched."""
    shuffle_agents: bool = False
    """The ego sees the other agents, and their labels, in a new order each period."""
    separate_patterns: bool = True
    """Prey walk the odd paths in training and validation, and the even ones in evaluation."""
    train_pool_size: PoolSize = 16
    """Peer sets to train against."""
    eval_pool_size: PoolSize = 24
    """Held-out peer sets, played only once training has ended."""

    @pydantic.model_validator(mode="after")
    def _check_agents(self) -> Self:
        if (self.num_agents, self.num_good_agents) != (4, 2):
            raise ValueError(
                "Only --num-agents 4 with --num-good-agents 2 is supported: two predators and "
                f"two prey, not {self.num_agents} agents with {self.num_good_agents} prey."
            )
        return self
