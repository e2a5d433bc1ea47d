"""The arm tasks' settings."""

from typing import Annotated

from pydantic import Field

from environment.common.settings import Horizon
from environment.game import GameSettings


class ArmSettings(GameSettings):
    """Drawer, CubeStack and Pour"""

    horizon: Horizon = 600
    """Steps before an episode is truncated."""
    noise_scale: Annotated[float, Field(ge=0, le=5)] = 1.0
    """Multiplies the errors of the readings and of the actions."""
    mass_scale: Annotated[float, Field(ge=0.2, le=10)] = 1.0
    """Multiplies the mass of what the hand moves: the drawer, the small cube or the held cup."""
    object_push: Annotated[float, Field(ge=0, le=50)] = 0.0
    """Once that has moved 5 cm, push it for one step in a random direction, by this many N."""


class DrawerSettings(ArmSettings):
    """Drawer"""

    drawer_friction: Annotated[float, Field(ge=0, le=20)] = 1.4
    """The force that it takes to slide the drawer, in newtons."""
