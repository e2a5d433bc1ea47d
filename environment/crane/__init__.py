"""A gantry crane in MuJoCo that carries a swinging payload to a goal."""

from environment.crane.game import Crane

__all__ = ["Crane"]
