"""MuJoCo's shapes as flat ones, seen from the side and a little above."""

import itertools
from typing import Any

import numpy as np

from environment.common.arrays import Array
from environment.physics import import_mujoco
from evaluation.render.scene import PAPER, Outline, Point, Shape, disc, stroke

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_TURNS = np.exp(2j * np.pi * np.arange(16) / 16)
RING = np.column_stack([_TURNS.real, _TURNS.imag])


class View:
    """A shear, not a perspective: x runs to the right and z upwards."""

    def __init__(self, unit: float, slant: float, rise: float) -> None:
        """Pixels in a metre, and how far a metre of y moves a point to the right and upwards."""
        self.unit, self.matrix = unit, unit * np.array([[1, 0], [slant, -rise], [0, -1]])
        self.away = np.array([-slant, 1, -rise])
        """The direction that the view flattens to a point."""

    def points(self, places: Array) -> tuple[Point, ...]:
        return tuple((u, v) for u, v in (places @ self.matrix).round(1).tolist())

    def geom(self, model: Any, data: Any, geom: int, colour: str, edge: str = PAPER) -> list[Shape]:
        kinds, kind, size = import_mujoco().mjtGeom, model.geom_type[geom], model.geom_size[geom]
        centre, axes = data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3).T
        radius = round(float(size[0]) * self.unit, 1)
        if kind == kinds.mjGEOM_SPHERE:
            return [disc(*self.points(centre[None])[0], radius, colour)]
        if kind == kinds.mjGEOM_CAPSULE:
            ends = centre + np.outer((-1, 1), size[1] * axes[2])
            return [stroke(colour, 2 * radius, *self.points(ends))]
        if kind == kinds.mjGEOM_BOX:
            return self.box(centre, axes, size, colour, edge)
        if kind == kinds.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            cloud = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        elif kind == kinds.mjGEOM_CYLINDER:
            cloud = np.array([(*p, z) for p in size[0] * RING for z in (-size[1], size[1])])
        else:
            rings = [np.insert(RING, axis, 0, 1) for axis in range(3)]
            cloud = np.vstack([*rings, _CORNERS / 3**0.5]) * model.geom_aabb[geom, 3:]
        cloud = centre + cloud @ axes
        outermost = dict.fromkeys((cloud @ self.matrix @ RING.T).argmax(0).tolist())
        return [Outline(self.points(cloud[list(outermost)]), colour)]

    def box(self, centre: Array, axes: Array, size: Array, colour: str, edge: str) -> list[Shape]:
        """The three faces that look at the camera. `axes` are rows, and `size` is half of it."""
        square = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
        faces = (np.insert(square, n, -1 if axes[n] @ self.away > 0 else 1, 1) for n in range(3))
        return [
            Outline(self.points(centre + (face * size) @ axes), colour, edge, 0.8) for face in faces
        ]
