"""A legged robot in MuJoCo that travels along +x, on flat ground or over gaps."""

from environment.legged.game import LeggedForward

__all__ = ["LeggedForward"]
