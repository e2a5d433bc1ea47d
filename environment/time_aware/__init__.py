"""Time awareness, for any task that reports success and instability."""

from environment.time_aware.bounds import Bounds, BoundsTable, Restartable, restartable_game
from environment.time_aware.settings import TimeSettings
from environment.time_aware.wrapper import TimeAware

__all__ = ["Bounds", "BoundsTable", "Restartable", "TimeAware", "TimeSettings", "restartable_game"]
