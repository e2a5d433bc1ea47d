"""Overcooked's settings."""

import functools
from pathlib import Path
from typing import Any, Literal, Self

import pydantic

from environment.common.errors import NoEffect
from environment.common.settings import Share
from environment.game import DrawnPoolSettings, PoolSize
from environment.overcooked.kitchen import Kitchen
from environment.overcooked.state import food_bits


@functools.cache
def _default_kitchen() -> Kitchen:
    return Kitchen.load("divided")


class OvercookedSettings(DrawnPoolSettings):
    """Overcooked"""

    drawing = ("recipe_type", "pool_split", "p")
    self_play_only = (*DrawnPoolSettings.self_play_only, "desire_id")
    desire_setting = "desire_id"

    env_config: Kitchen = pydantic.Field(default_factory=_default_kitchen)
    """The kitchen: `divided` (the paper's, and the default), `open`, or a YAML file."""
    obs_type: Literal["vector", "grid"] = "vector"
    """A cook sees a vector, or a grid of channels for a CNN."""
    fully_observed: bool = False
    """Cooks see the whole kitchen, and the vector has no flags for what is in sight."""
    recipe_type: Literal["cross", "full"] = "cross"
    """`cross` peers pair lettuce, tomato or potato with another food. `full` adds peers for the
    kitchen's other recipes, such as one or two of those three."""
    pool_split: Literal["habits", "dishes"] = "habits"
    """Held-out peers differ from training peers in their `habits` only, or like other `dishes`."""
    p: Share = 1.0
    """Scales each peer's liking for sideways steps."""
    desire_id: int | None = pydantic.Field(None, ge=1, le=63)
    """In self-play, train only on dishes of these foods: the sum of onion 1, tomato 2, lettuce 4,
    carrot 8, potato 16 and broccoli 32."""
    train_pool_size: PoolSize = 18
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 9
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 9
    """Held-out peer sets, played only once training has ended."""

    @pydantic.model_validator(mode="after")
    def _check_desire(self) -> Self:
        if self.multi_agent == 1:
            self.needs("--multi-agent 2", "desire_id")
        dishes = sorted({food_bits(dish) for dish in self.env_config.recipes})
        if self.desire_id and all(dish & ~self.desire_id for dish in dishes):
            raise NoEffect(
                "desire_id",
                f"--desire-id {self.desire_id} allows no dish of this kitchen, whose dishes are "
                f"{', '.join(map(str, dishes))}.",
            )
        return self

    @pydantic.field_validator("env_config", mode="before")
    @classmethod
    def _load_kitchen(cls, value: Any) -> Any:
        # The kitchen itself is kept, not its path, so that a run does not depend on the file.
        return Kitchen.load(value) if isinstance(value, str | Path) else value
