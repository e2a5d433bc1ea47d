"""A GRU's walk through time as one compiled call, in place of a dozen torch calls for each step.

Steps lie time after time, and `counts` says how many sequences run at each. It never rises, so
those that go on are the first of those before.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy import float32 as f32
from torch import Tensor

from environment.common.arrays import Array, compiled
from learning.kernels.dense import gradients_by_torch, needs_torch
from learning.kernels.product import add_product, add_transposed_product
from learning.kernels.tiles import TILE, add_rows, expm1, repeat_row, vectorised

_ONE, _TWO = f32(1), f32(2)


class GRUSteps(torch.autograd.Function):
    """The state after each step, from the [steps, 3 × size] `gates` that the inputs give, the
    `first` states, and the memory's weight and bias. `by_torch` takes the same four tensors."""

    @staticmethod
    def forward(
        ctx: Any, counts: Array, by_torch: Callable[..., Tensor], *tensors: Tensor
    ) -> Tensor:
        gates, first, weight, bias = (each.detach().contiguous().numpy() for each in tensors)
        states, *ctx.trace = _forward(counts, gates, first, weight, bias)
        ctx.counts, ctx.by_torch = counts, by_torch
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(states)

    @staticmethod
    def backward(ctx: Any, of_states: Tensor) -> tuple[Tensor | None, ...]:
        tensors, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        if needs_torch(of_states):
            return None, None, *gradients_by_torch(ctx.by_torch, tensors, needed, of_states)
        back = tensors[2].T.contiguous().numpy()
        found = _backward(ctx.counts, of_states.contiguous().numpy(), back, *ctx.trace)
        return None, None, *map(torch.from_numpy, found)


@compiled
def _forward(
    counts: Array, gates: Array, first: Array, weight: Array, bias: Array
) -> tuple[Array, Array, Array, Array]:
    """Also the trace: each step's state before it, its two switches and what it remembered, and
    its candidate."""
    shape = len(gates), first.shape[1]
    states, before, candidates = np.empty(shape, f32), np.empty(shape, f32), np.empty(shape, f32)
    switches = np.empty_like(gates)
    start, last = 0, first
    for count in counts:
        now = slice(start, start + count)
        repeat_row(bias, switches[now])
        add_product(last[:count], weight, switches[now])
        for i in range(start, start + count):
            _advance(gates[i], last[i - start], switches[i], before[i], candidates[i], states[i])
        start, last = start + count, states[now]
    return states, before, switches, candidates


@vectorised
def _advance(
    gates: Array, last: Array, switches: Array, before: Array, candidate: Array, state: Array
) -> None:
    size = len(last)
    for j in range(2 * size):
        switches[j] = _ONE / (_TWO + expm1(-gates[j] - switches[j]))
    reset, keep, remembered = switches[:size], switches[size : 2 * size], switches[2 * size :]
    offered = gates[2 * size :]
    for j in range(size):
        rise = expm1(_TWO * (offered[j] + reset[j] * remembered[j]))
        candidate[j] = rise / (rise + _TWO)
    for j in range(size):
        before[j] = last[j]
        state[j] = candidate[j] + keep[j] * (last[j] - candidate[j])


@compiled
def _backward(
    counts: Array, of_states: Array, back: Array, before: Array, switches: Array, candidates: Array
) -> tuple[Array, Array, Array, Array]:
    """The gradients of the gates, first states, weight and bias. `back` is weight.T."""
    end, size = of_states.shape
    of_gates, of_memory = np.empty_like(switches), np.empty_like(switches)
    carried = np.zeros((counts[0], size), f32)
    for count in counts[::-1]:
        start = end - count
        for i in range(start, end):
            trace = before[i], switches[i], candidates[i]
            _step_back(trace, of_states[i], carried[i - start], of_gates[i], of_memory[i])
        add_product(of_memory[start:end], back, carried[:count])
        end = start
    of_weight, of_bias = np.zeros((size, 3 * size), f32), np.zeros((1, 3 * size), f32)
    for start in range(0, len(before), TILE):
        tile = slice(start, start + TILE)
        add_transposed_product(before[tile], of_memory[tile], of_weight)
        add_rows(of_memory[tile], of_bias)
    return of_gates, carried, of_weight, of_bias


@vectorised
def _step_back(
    trace: Any, of_state: Array, carried: Array, of_gates: Array, of_memory: Array
) -> None:
    """`carried` is the gradient from later steps, and is left with what `keep` lets through."""
    before, switches, candidate = trace
    size = len(before)
    reset, keep, remembered = switches[:size], switches[size : 2 * size], switches[2 * size :]
    of_reset, of_keep, of_offered = of_gates[:size], of_gates[size : 2 * size], of_gates[2 * size :]
    for j in range(size):
        carried[j] += of_state[j]
    for j in range(size):
        of_offered[j] = carried[j] * (_ONE - keep[j]) * (_ONE - candidate[j] * candidate[j])
    for j in range(size):
        of_keep[j] = carried[j] * (before[j] - candidate[j]) * keep[j] * (_ONE - keep[j])
        carried[j] *= keep[j]
    of_remembered = of_memory[2 * size :]
    for j in range(size):
        of_remembered[j] = of_offered[j] * reset[j]
        of_reset[j] = of_remembered[j] * remembered[j] * (_ONE - reset[j])
    for j in range(2 * size):
        of_memory[j] = of_gates[j]
