"""The crane's settings."""

from typing import Annotated, Self

import pydantic
from pydantic import Field

from environment.common.settings import Horizon, flag
from environment.game import GameSettings


class CraneSettings(GameSettings):
    """Crane (a range is LOW HIGH, drawn from for each episode, or one fixed value)"""

    horizon: Horizon = 240
    """Steps before an episode is truncated."""
    rope_length: tuple[Annotated[float, Field(ge=0.1, le=5)], ...] = (0.27, 0.33)
    """The range of the rope's length, in metres."""
    payload_mass: tuple[Annotated[float, Field(ge=0.1, le=20)], ...] = (0.5, 1.5)
    """The range of the payload's mass, in kilograms."""
    sensor_noise: Annotated[float, Field(ge=0, le=1)] = 0.002
    """The largest error of a position reading, in metres. A velocity's is 5 times this a second."""
    push_speed: Annotated[float, Field(ge=0, le=2)] = 0.0
    """Halfway to the goal, push the payload once in a random direction, by this many m/s."""

    @pydantic.model_validator(mode="after")
    def _check_crane(self) -> Self:
        for name in ("rope_length", "payload_mass"):
            ends = getattr(self, name)
            if len(ends) not in (1, 2) or ends[0] > ends[-1]:
                raise ValueError(f"{flag(name)} takes one value, or LOW HIGH.")
        return self
