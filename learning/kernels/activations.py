"""Activations and their slopes, in place, as loops that the compiler turns into vector code."""

from functools import partial

import numpy as np
from numpy import float32 as f32

from environment.common.arrays import Array, compiled

NONE, RELU, LEAKY_RELU, ELU, TANH = range(5)
CODES = {None: NONE, "relu": RELU, "leaky_relu": LEAKY_RELU, "elu": ELU, "tanh": TANH}
vectorised = partial(compiled, fastmath={"contract"}, error_model="numpy")
_LEAK, _ZERO, _ONE, _TWO = f32(0.01), f32(0), f32(1), f32(2)


@vectorised
def _expm1(x: f32) -> f32:
    """eˣ − 1 = 2ⁿ (eʳ − 1) + 2ⁿ − 1, where r = x − n ln 2 is small enough for Taylor's series."""
    x = f32(-30) if x < -30 else x
    x = f32(30) if x > 30 else x
    n = np.rint(x * f32(1.442695041))
    r = x - n * f32(0.693147181)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = r + r * r * (f32(1 / 2) + r * (f32(1 / 6) + r * series))
    power = np.int32((np.int32(n) + 127) << 23).view(f32)
    return power * series + (power - _ONE)


@vectorised
def activate(kind: int, x: Array) -> None:
    """`x` is flat. NaN stays NaN, so that a diverged run is noticed."""
    if kind in (RELU, LEAKY_RELU):
        slope = _ZERO if kind == RELU else _LEAK
        for i in range(len(x)):
            x[i] = x[i] * slope if x[i] < 0 else x[i]
    elif kind == ELU:
        for i in range(len(x)):
            curved = _expm1(x[i])
            x[i] = x[i] if x[i] > 0 else curved
    elif kind == TANH:
        for i in range(len(x)):
            rise = _expm1(_TWO * x[i])
            x[i] = rise / (rise + _TWO)


@vectorised
def pass_back(kind: int, y: Array, gradient: Array) -> None:
    """From the gradient after an activation whose result was `y`, the gradient before it."""
    if kind in (RELU, LEAKY_RELU):
        slope = _ZERO if kind == RELU else _LEAK
        for i in range(len(y)):
            gradient[i] *= _ONE if y[i] > 0 else slope
    elif kind == ELU:
        for i in range(len(y)):
            gradient[i] *= _ONE if y[i] > 0 else y[i] + _ONE
    elif kind == TANH:
        for i in range(len(y)):
            gradient[i] *= _ONE - y[i] * y[i]
