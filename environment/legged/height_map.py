"""The height of the fixed shapes in a user's model, as seen from above."""

import copy
from typing import Any

import numpy as np

from environment.common.arrays import Array
from environment.physics import import_mujoco

CELL = 0.02
"""The side of a cell in metres, unless the shapes spread over more than `MOST_CELLS`."""
MOST_CELLS = 2**24
_DOWN, _FIRST_GROUP = np.array([0.0, 0, -1]), np.array([1, 0, 0, 0, 0, 0], np.uint8)


class HeightMap:
    """A ray through a cell's centre finds its height when it is first asked for. Rays cost far
    more than the physics, and most of a large terrain is never visited. Planes are exact."""

    def __init__(self, model: Any, geoms: Array) -> None:
        """`geoms` are the numbers of those that make up the terrain."""
        self._mujoco = mujoco = import_mujoco()
        self._model = model = copy.copy(model)
        self._data = data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        is_plane = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_PLANE
        planes, shapes = geoms[is_plane], geoms[~is_plane]
        normals = data.geom_xmat[planes, 2::3]
        self._planes = [
            (normal, float(normal @ point))
            for normal, point in zip(normals, data.geom_xpos[planes], strict=True)
            if normal[2] > 1e-6  # Not a wall or a ceiling.
        ]
        # A ray picks its geoms by group, and passes through those that are transparent.
        model.geom_group[:], model.geom_matid[:], model.geom_rgba[:] = 1, -1, 1
        model.geom_group[shapes] = 0
        low, high = _bounds(model, data, shapes)
        self._cell = max(CELL, float(np.sqrt(np.prod((high - low)[:2]) / MOST_CELLS)))
        self._corner, self._top = low[:2], high[2] + 1
        size = tuple(np.ceil((high - low)[:2] / self._cell).astype(np.int64))
        self._heights, self._is_known = np.zeros(size, np.float32), np.zeros(size, bool)

    def at(self, points: Array) -> Array:
        """[...]: the highest surface at each of the [..., 2] `points`, or -inf with none."""
        cells = np.floor((points - self._corner) / self._cell).astype(np.int64)
        inside = ((cells >= 0) & (cells < self._heights.shape)).all(-1)
        heights = np.full(inside.shape, -np.inf)
        heights[inside] = self._of_cells(*cells[inside].T)
        for normal, offset in self._planes:
            heights = np.maximum(heights, (offset - points @ normal[:2]) / normal[2])
        return heights

    def _of_cells(self, i: Array, j: Array) -> Array:
        new = ~self._is_known[i, j]
        start = np.array([0, 0, self._top])
        for cell in set(zip(i[new].tolist(), j[new].tolist(), strict=True)):
            start[:2] = self._corner + np.add(cell, 0.5) * self._cell
            length = self._mujoco.mj_ray(
                self._model, self._data, start, _DOWN, _FIRST_GROUP, True, -1, None
            )
            self._heights[cell] = self._top - length if length >= 0 else -np.inf
            self._is_known[cell] = True
        return np.asarray(self._heights[i, j])


def _bounds(model: Any, data: Any, geoms: Array) -> tuple[Array, Array]:
    """The lowest and the highest corner of a box round the geoms."""
    if not len(geoms):
        return np.zeros(3), np.zeros(3)
    axes, boxes = data.geom_xmat[geoms].reshape(-1, 3, 3), model.geom_aabb[geoms, :, None]
    centres = data.geom_xpos[geoms] + (axes @ boxes[:, :3])[..., 0]
    halves = (np.abs(axes) @ boxes[:, 3:])[..., 0]
    return (centres - halves).min(0), (centres + halves).max(0)
