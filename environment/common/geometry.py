"""Vectors, one for each row."""

import numpy as np

from environment.common.arrays import Array


def length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


def heading(turns: Array) -> Array:
    """[rows, 2]: horizontal unit vectors, at these shares of a full turn from the x axis."""
    return np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])


def shortened(vectors: Array, longest: float) -> Array:
    """Those that are too long are scaled down, and keep their direction."""
    return np.asarray(vectors * (longest / np.maximum(length(vectors), longest))[:, None])
