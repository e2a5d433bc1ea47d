"""A Franka Panda in MuJoCo that opens a drawer, stacks cubes, or pours."""

from environment.arm.cube_stack import CubeStack
from environment.arm.drawer import Drawer
from environment.arm.game import ArmGame
from environment.arm.pour import Pour

__all__ = ["ArmGame", "CubeStack", "Drawer", "Pour"]
