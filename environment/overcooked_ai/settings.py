"""Classic Overcooked's settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import pydantic

from environment.common.errors import NoEffect
from environment.common.settings import Horizon
from environment.game import DrawnPoolSettings, PoolSize
from environment.overcooked_ai.layout import Layout


class OvercookedAISettings(DrawnPoolSettings):
    """Classic Overcooked"""

    drawing = ("partners",)
    any_seat = True
    event_choices: ClassVar[Mapping[str, tuple[float, ...]]] = {
        "onion_taken": (-20, 0, 10),
        "dish_taken": (-20, 0, 10),
        "delivery": (-20, 0),
        "waiting": (-0.1, 0, 0.1),
    }

    layout: Layout = pydantic.Field(default_factory=lambda: Layout.load("cramped_room"))
    """cramped_room (the default), asymmetric_advantages, coordination_ring, forced_coordination,
    counter_circuit, or a .layout file in the format of the overcooked-ai package."""
    lighting: Literal["old", "new"] = "old"
    """Under the `old` rule, which the papers use, a full pot lights itself. Under the `new`, a
    cook with empty hands lights any pot that has an onion."""
    obs_type: Literal["grid", "features"] = "grid"
    """A cook sees a grid of 26 channels, or 96 features."""
    horizon: Horizon = 400
    """Steps in an episode."""
    both_seats: bool = False
    """The seats swap cooks after every period, so that the ego trains and is scored as both."""
    partners: Literal["scripted", "human"] = "scripted"
    """The pools hold scripted cooks, or clones of human players: one to train and validate with,
    and a held-out proxy to score with."""
    train_pool_size: PoolSize = 48
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 12
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 24
    """Held-out peer sets, played only once training has ended."""

    @pydantic.field_validator("layout", mode="before")
    @classmethod
    def _load_layout(cls, value: Any) -> Any:
        return Layout.load(value) if isinstance(value, str | Path) else value

    @pydantic.model_validator(mode="after")
    def _check_effects(self) -> Self:
        if self.both_seats and self.player_id:
            message = (
                "--both-seats leaves no seat to choose: with --player-id, add --no-both-seats."
            )
            raise NoEffect("both_seats", message)
        if self.partners == "human":
            sizes = [name for name in self.changed() if name.endswith("_pool_size")]
            self.needs("--partners scripted", "pool_seed", "rule_based_opponents", *sizes)
        return self
