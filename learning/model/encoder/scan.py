"""Sums and maxima over the prefixes of packed sequences."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from environment.common.arrays import Array, compiled
from learning.storage.packing import Packed

Combine = Callable[[Tensor, Tensor], Tensor]


def larger(a: Tensor, b: Tensor) -> Tensor:
    """`torch.maximum`, with a gradient that is several times cheaper: a tie goes to `a`."""
    return _Larger.apply(a, b) if a.requires_grad or b.requires_grad else torch.maximum(a, b)


def prefix_totals(
    x: Tensor, packed: Packed, sequence: Array, count: Array, combine: Combine, neutral: float
) -> Tensor:
    """For each query, the first `count` elements of its `sequence`, combined."""
    last = np.where(count > 0, packed.starts[sequence] + count - 1, len(x))
    if combine is torch.add and x.device.type == "cpu":
        return _PrefixSums.apply(x, packed.position, last)
    if combine in (larger, torch.maximum) and neutral == -np.inf and x.device.type == "cpu":
        return _PrefixMaxima.apply(x, packed.position, last)
    return doubling_scan(x, packed, combine, neutral)[torch.as_tensor(last, device=x.device)]


def doubling_scan(x: Tensor, packed: Packed, combine: Combine, neutral: float) -> Tensor:
    """Every prefix, and a last row for the empty one, in log(length) plain torch operations."""
    position = torch.as_tensor(packed.position, device=x.device)[:, None]
    offset = 1
    while offset < packed.longest:
        x = torch.where(position >= offset, combine(x, x.roll(offset, 0)), x)
        offset *= 2
    return torch.cat([x, x.new_full((1, x.shape[1]), neutral)])


class _Larger(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(b - a)
        return torch.maximum(a, b)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        to_b = torch.ops.aten.threshold_backward(gradient, *ctx.saved_tensors, 0)
        return gradient - to_b, to_b


class _PrefixMaxima(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, position: Array, last: Array) -> Tensor:
        maxima = _maxima_forwards(x.detach().contiguous().numpy(), position)
        ctx.maxima, ctx.position, ctx.last = maxima, position, last
        return torch.from_numpy(maxima.take(last, 0))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        gathered = _gather_queries(gradient.contiguous().numpy(), len(ctx.position), ctx.last)
        passed_on = _maxima_backwards(gathered, ctx.maxima, ctx.position)
        return torch.from_numpy(passed_on), None, None


class _PrefixSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, position: Array, last: Array) -> Tensor:
        ctx.position, ctx.last = position, last
        return torch.from_numpy(_sum_forwards(x.detach().contiguous().numpy(), position, last))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        gathered = _gather_queries(gradient.contiguous().numpy(), len(ctx.position), ctx.last)
        return torch.from_numpy(_sum_backwards(gathered, ctx.position)), None, None


@compiled
def _sum_forwards(x: Array, position: Array, last: Array) -> Array:
    count, width = x.shape
    sums = np.empty((count + 1, width), x.dtype)
    sums[count] = 0
    for i in range(count):
        total, before, element = sums[i], sums[i - 1 if position[i] else count], x[i]
        for column in range(width):
            total[column] = before[column] + element[column]
    picked = np.empty((len(last), width), x.dtype)
    for query in range(len(last)):
        target, total = picked[query], sums[last[query]]
        for column in range(width):
            target[column] = total[column]
    return picked


@compiled
def _gather_queries(gradient: Array, count: int, last: Array) -> Array:
    """For each prefix, and then the empty one, the total gradient of the queries that chose it."""
    width = gradient.shape[1]
    sums = np.zeros((count + 1, width), gradient.dtype)
    for query in range(len(last)):
        total, part = sums[last[query]], gradient[query]
        for column in range(width):
            total[column] += part[column]
    return sums


@compiled
def _sum_backwards(sums: Array, position: Array) -> Array:
    for i in range(len(position) - 1, 0, -1):
        if position[i]:
            total, part = sums[i - 1], sums[i]
            for column in range(len(part)):
                total[column] += part[column]
    return sums[:-1]


@compiled
def _maxima_forwards(x: Array, position: Array) -> Array:
    count, width = x.shape
    maxima = np.empty((count + 1, width), x.dtype)
    maxima[count] = -np.inf
    for i in range(count):
        highest, before, element = maxima[i], maxima[i - 1 if position[i] else count], x[i]
        for column in range(width):
            old, new = before[column], element[column]
            highest[column] = old if old >= new else new
    return maxima


@compiled
def _maxima_backwards(sums: Array, maxima: Array, position: Array) -> Array:
    """A prefix's gradient moves back until it meets the element that raised the maximum."""
    for i in range(len(position) - 1, 0, -1):
        if position[i]:
            total, part, before, highest = sums[i - 1], sums[i], maxima[i - 1], maxima[i]
            for column in range(len(part)):
                moved = part[column] * (before[column] == highest[column])
                total[column] += moved
                part[column] -= moved
    return sums[:-1]
