"""c += a @ b, for matrices that fit in a core's cache, as compiled code can call it.

No library serves here. MKL, behind `torch.mm`, and oneDNN, behind a private operator, are each the
slower one on some processors. Neither skips zeros, or can be called from a loop that
keeps a few samples in the cache from the first layer to the last.
"""

import os
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from environment.common.arrays import Array, compiled

_FEATURES = set(codegen.get_host_cpu_features().split(","))
IS_AVAILABLE = {"+avx2", "+fma"} <= _FEATURES and not os.getenv("NUMBA_DISABLE_JIT")
LANES, _VECTORS = (16, 4) if "+avx512f" in _FEATURES else (8, 2)
"""The floats in a vector register, and how many registers wide a block of c is."""
ROWS = 6
_INT, _INT32, _FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()


def _block(width: int, is_last: bool = False) -> Any:
    """Makes `add(a, b, c, rows, inner, i, j)`. It adds a[:, inner] @ b[inner] to the block
    c[rows[i : i + ROWS], j : j + width], which it holds in registers. Only the last block of a row
    may overhang c."""
    vector = ir.VectorType(_FLOAT, width)

    def generate(context: Any, code: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        a, b, c, chosen, inner = (
            context.make_array(kind)(context, code, value)
            for kind, value in zip(signature.args[:5], arguments, strict=False)
        )
        i, j = arguments[5:]

        def call(name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
            kind = ir.FunctionType(result, [value.type for value in values])
            return code.call(cgutils.get_or_insert_function(code.module, kind, name), values)

        def address(matrix: Any, row: ir.Value, column: ir.Value, kind: ir.Type) -> ir.Value:
            down, across = cgutils.unpack_tuple(code, matrix.strides)
            offset = code.add(code.mul(row, down), code.mul(column, across))
            start = code.bitcast(matrix.data, cgutils.voidptr_t)
            return code.bitcast(code.gep(start, [offset]), kind.as_pointer())

        def repeated(value: ir.Value) -> ir.Value:
            one = code.insert_element(ir.VectorType(value.type, width)(None), value, _INT32(0))
            return code.shuffle_vector(one, one, ir.VectorType(_INT32, width)(None))

        def entry(indices: Any, place: ir.Value) -> ir.Value:
            return code.load(code.gep(indices.data, [place]))

        columns = cgutils.unpack_tuple(code, c.shape)[1]
        lanes = ir.VectorType(_INT, width)(list(range(width)))
        inside = code.icmp_signed("<", lanes, repeated(code.sub(columns, j)))
        if not is_last:
            inside = inside.type([1] * width)

        def load(matrix: Any, row: ir.Value) -> ir.Value:
            operands = address(matrix, row, j, vector), _INT32(4), inside, vector(None)
            return call(f"llvm.masked.load.v{width}f32.p0", vector, *operands)

        # Rows past the end repeat the last one, and so write the same result twice.
        last = code.sub(chosen.nitems, _INT(1))
        places = [call("llvm.smin.i64", _INT, code.add(i, _INT(n)), last) for n in range(ROWS)]
        rows = [entry(chosen, place) for place in places]
        sums = [cgutils.alloca_once_value(code, load(c, row)) for row in rows]
        with cgutils.for_range(code, inner.nitems) as loop:
            k = entry(inner, loop.index)
            right = load(b, k)
            for row, total in zip(rows, sums, strict=True):
                left = repeated(code.load(address(a, row, k, _FLOAT)))
                product = call(f"llvm.fma.v{width}f32", vector, left, right, code.load(total))
                code.store(product, total)
        for row, total in zip(rows, sums, strict=True):
            operands = code.load(total), address(c, row, j, vector), _INT32(4), inside
            call(f"llvm.masked.store.v{width}f32.p0", ir.VoidType(), *operands)

    def add(
        typing: Any, a: Any, b: Any, c: Any, rows: Any, inner: Any, i: Any, j: Any
    ) -> tuple[Any, Callable[..., None]]:
        return numba.void(a, b, c, rows, inner, numba.int64, numba.int64), generate

    return intrinsic(add)


_WIDE, _MIDDLE = _VECTORS * LANES, 2 * LANES
_add_wide, _add_middle, _add_last = _block(_WIDE), _block(_MIDDLE), _block(LANES, is_last=True)


@compiled
def add_product(a: Array, b: Array, c: Array) -> None:
    """c += a @ b."""
    _add_blocks(a, b, c, np.arange(len(a)), live_columns(a))


@compiled
def add_transposed_product(a: Array, b: Array, c: Array) -> None:
    """c += a.T @ b."""
    _add_blocks(a.T, b, c, live_columns(a), np.arange(len(a)))


@compiled
def live_columns(a: Array) -> Array:
    """Those that are not all zero. A few samples of a grid, or of one-hot vectors, have few."""
    sizes, live, count = np.zeros(a.shape[1], np.float32), np.empty(a.shape[1], np.int64), 0
    for i in range(len(a)):
        for j in range(len(sizes)):
            sizes[j] += abs(a[i, j])
    for j in range(len(sizes)):
        live[count] = j
        count += sizes[j] != 0
    return live[:count]


@compiled
def _add_blocks(a: Array, b: Array, c: Array, rows: Array, inner: Array) -> None:
    j, width = 0, c.shape[1]
    while j + _WIDE <= width:
        for i in range(0, len(rows), ROWS):
            _add_wide(a, b, c, rows, inner, i, j)
        j += _WIDE
    while j + _MIDDLE <= width:
        for i in range(0, len(rows), ROWS):
            _add_middle(a, b, c, rows, inner, i, j)
        j += _MIDDLE
    while j < width:
        for i in range(0, len(rows), ROWS):
            _add_last(a, b, c, rows, inner, i, j)
        j += LANES
