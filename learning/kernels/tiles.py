"""The loops of a `DenseStack`, with its activations. Samples go through in tiles, which stay in
the cache from the first layer to the last, and each thread takes a share of the tiles."""

from functools import partial
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy import float32 as f32

from environment.common.arrays import Array, compiled, inlined
from learning.kernels.product import ROWS, add_product, add_transposed_product

TILE = 8 * ROWS

NONE, RELU, LEAKY_RELU, ELU, TANH = range(5)
CODES = {None: NONE, "relu": RELU, "leaky_relu": LEAKY_RELU, "elu": ELU, "tanh": TANH}
vectorised = partial(compiled, fastmath={"contract"}, error_model="numpy")
_LEAK, _ZERO, _ONE, _TWO = f32(0.01), f32(0), f32(1), f32(2)


@vectorised
def expm1(x: f32) -> f32:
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
            curved = expm1(x[i])
            x[i] = x[i] if x[i] > 0 else curved
    elif kind == TANH:
        for i in range(len(x)):
            rise = expm1(_TWO * x[i])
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


@intrinsic
def _floats_at(typing: Any, address: Any) -> Any:
    pointer = numba.types.CPointer(numba.float32)

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        return code.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address), generate


@compiled
def _matrix(address: int, start: int, rows: int, columns: int) -> Array:
    """The [rows, columns] floats that begin `start` floats after this address."""
    return numba.carray(_floats_at(address + 4 * start), (rows, columns))


@compiled
def _aligned(room: Array, row: int) -> np.int64:
    """The address of the row's first cache line."""
    return (np.int64(room.ctypes.data) + row * room.strides[0] + 63) // 64 * 64


@compiled
def _rows(blocks: Array, policy: int, first: int, count: int) -> Array:
    _, samples, width = blocks.shape
    return _matrix(np.int64(blocks.ctypes.data), (policy * samples + first) * width, count, width)


@compiled
def _flat(matrix: Array) -> Array:
    return numba.carray(_floats_at(matrix.ctypes.data), matrix.size)


@compiled
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@compiled
def repeat_row(row: Array, target: Array) -> None:
    for i in range(len(target)):
        for j in range(target.shape[1]):
            target[i, j] = row[0, j]


@compiled
def add_rows(rows: Array, total: Array) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            total[0, j] += rows[i, j]


@inlined
def _tiles(share: int, shares: int, x: Array) -> tuple[range, int]:
    """This share's tiles, counted over all policies, and how many tiles each policy has."""
    each = -(-x.shape[1] // TILE)
    return range(len(x) * each * share // shares, len(x) * each * (share + 1) // shares), each


@partial(compiled, nogil=True)
def forward(
    share: int, shares: int, layers: Any, x: Array, z: Array, hidden: Array, y: Array, keeps: bool
) -> None:
    sizes, activations, parameters = layers
    tiles, each = _tiles(share, shares, x)
    for tile in tiles:
        policy, first = tile // each, tile % each * TILE
        count, start = min(TILE, x.shape[1] - first), 0
        room = _aligned(hidden, tile if keeps else share)
        inputs = _rows(x, policy, first, count)
        for layer in range(len(activations)):
            height, width = sizes[layer], sizes[layer + 1]
            outputs = _matrix(room, start, count, width)
            if layer == len(activations) - 1:
                outputs = _rows(y, policy, first, count)
            repeat_row(_matrix(parameters[2 * layer + 1], policy * width, 1, width), outputs)
            weight = _matrix(parameters[2 * layer], policy * height * width, height, width)
            add_product(inputs, weight, outputs)
            if layer == 0 and z.size:
                weight = _matrix(parameters[-1], policy * z.shape[2] * width, z.shape[2], width)
                add_product(_rows(z, policy, first, count), weight, outputs)
            activate(activations[layer], _flat(outputs))
            inputs, start = outputs, start + TILE * width


@compiled
def _transposed(address: int, policy: int, height: int, width: int) -> Array:
    """A policy's weight as [width, height], starting on a cache line."""
    weight = _matrix(address, policy * height * width, height, width)
    room = np.empty(height * width + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    result = room[start : start + height * width].reshape(width, height)
    for j in range(width):
        for i in range(height):
            result[j, i] = weight[i, j]
    return result


@partial(compiled, nogil=True)
def backward(
    share: int,
    shares: int,
    layers: Any,
    values: Any,
    hidden: Array,
    gradients: Any,
    sums: Array,
    scratch: Array,
) -> None:
    """Adds to the gradients of x and z that are not empty, and to the parameters' at `sums`."""
    (sizes, activations, parameters), (x, z, y), (of_x, of_z, of_y) = layers, values, gradients
    depth, latent_size = len(activations), z.shape[2]
    tiles, each = _tiles(share, shares, x)
    for policy in range(tiles.start // each, -(-tiles.stop // each)) if each else range(0):
        # An observation needs no gradient, and then the first weight is not transposed.
        heights = [sizes[n] if n or of_x.size else 0 for n in range(depth)]
        back = [
            _transposed(parameters[2 * n], policy, heights[n], sizes[n + 1]) for n in range(depth)
        ]
        back_to_z = _transposed(parameters[-1], policy, of_z.shape[2], sizes[1])
        for tile in range(max(tiles.start, policy * each), min(tiles.stop, (policy + 1) * each)):
            first = tile % each * TILE
            count, start = min(TILE, x.shape[1] - first), TILE * sizes[1:-1].sum()
            outputs = _rows(y, policy, first, count)
            gradient = _scratch(scratch, share, depth, count, sizes[-1])
            _copy(_flat(_rows(of_y, policy, first, count)), _flat(gradient))
            for layer in range(depth - 1, -1, -1):
                height, width = sizes[layer], sizes[layer + 1]
                pass_back(activations[layer], _flat(outputs), _flat(gradient))
                start -= TILE * height
                inputs = _matrix(_aligned(hidden, tile), start, count, height)
                if layer == 0:
                    inputs = _rows(x, policy, first, count)
                of_bias = _matrix(sums[share, 2 * layer + 1], policy * width, 1, width)
                add_rows(gradient, of_bias)
                of_weight = _matrix(sums[share, 2 * layer], policy * height * width, height, width)
                add_transposed_product(inputs, gradient, of_weight)
                if layer:
                    earlier = _scratch(scratch, share, layer, count, height)
                    earlier.fill(0)
                    add_product(gradient, back[layer], earlier)
                    outputs, gradient = inputs, earlier
            if z.size:
                start = policy * latent_size * sizes[1]
                of_weight = _matrix(sums[share, -1], start, latent_size, sizes[1])
                add_transposed_product(_rows(z, policy, first, count), gradient, of_weight)
            if of_x.size:
                add_product(gradient, back[0], _rows(of_x, policy, first, count))
            if of_z.size:
                add_product(gradient, back_to_z, _rows(of_z, policy, first, count))


@compiled
def _scratch(scratch: Array, share: int, layer: int, rows: int, columns: int) -> Array:
    """Room for a tile's gradient. Layers take turns with a share's two rows."""
    return _matrix(_aligned(scratch, 2 * share + layer % 2), 0, rows, columns)
