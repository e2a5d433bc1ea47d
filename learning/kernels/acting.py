"""Small steps of acting as one call each, where torch would make half a dozen."""

from functools import partial

import numpy as np

from environment.common.arrays import Array, compiled

_unchecked = partial(compiled, error_model="numpy")


@_unchecked
def gumbel_max(logits: Array, uniform: Array, widths: Array) -> Array:
    """[samples, parts]: each part's argmax of logits − log(−log(uniform))."""
    choices = np.zeros((len(logits), len(widths)), np.int64)
    for i in range(len(logits)):
        first = 0
        for part, width in enumerate(widths):
            best = -np.inf
            for j in range(width):
                noise = np.log(-np.log(max(uniform[i, first + j], np.float32(1e-20))))
                score = logits[i, first + j] - noise
                if score > best:
                    best, choices[i, part] = score, j
            first += width
    return choices


@_unchecked
def standardised(x: Array, mean: Array, variance: Array, clip: float) -> Array:
    """[samples, size] float32, from statistics in double precision."""
    centre, std = mean.astype(np.float32), np.sqrt(variance + 1e-8).astype(np.float32)
    y, limit = np.empty(x.shape, np.float32), np.float32(clip)
    for i in range(len(x)):
        for j in range(len(centre)):
            value = (x[i, j] - centre[j]) / std[j]
            y[i, j] = limit if value > limit else -limit if value < -limit else value
    return y
