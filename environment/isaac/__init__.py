"""Simulators that step all their environments as tensors: IsaacGymEnvs, Isaac Lab and mjlab."""

from environment.contract import Launch
from environment.isaac.env import IsaacEnv
from environment.isaac.launch import PREFIX, shut_down

__all__ = ["PREFIX", "IsaacEnv", "Launch", "shut_down"]
