"""Sums and maxima over the prefixes of packed sequences."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array, compiled
from learning.storage.packing import Packed

Combine = Callable[[Tensor, Tensor], Tensor]


def prefix_totals(
    x: Tensor, packed: Packed, sequence: Array, count: Array, combine: Combine, neutral: float
) -> Tensor:
    """For each query, the first `count` elements of its `sequence`, combined."""
    last = np.where(count > 0, packed.starts[sequence] + count - 1, len(x))
    if combine is torch.add and x.device.type == "cpu":
        return _PrefixSums.apply(x, packed.position, last)
    if combine is torch.maximum and x.device.type == "cpu":
        winners = _prefix_winners(x.detach().contiguous().numpy(), packed.position, last)
        padded = torch.cat([x, x.new_full((1, x.shape[1]), neutral)])
        return padded.gather(0, torch.from_numpy(winners))
    return doubling_scan(x, packed, combine, neutral)[torch.as_tensor(last, device=x.device)]


def doubling_scan(x: Tensor, packed: Packed, combine: Combine, neutral: float) -> Tensor:
    """Every prefix, and a last row for the empty one, in log(length) plain torch operations."""
    position = torch.as_tensor(packed.position, device=x.device)[:, None]
    reach = 1
    while reach < packed.longest:
        x = torch.where(position >= reach, combine(x, x.roll(reach, 0)), x)
        reach *= 2
    return torch.cat([x, x.new_full((1, x.shape[1]), neutral)])


class _PrefixSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, position: Array, last: Array) -> Tensor:
        ctx.position, ctx.last = position, last
        return torch.from_numpy(_sum_forwards(x.detach().contiguous().numpy(), position, last))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        summed = _sum_backwards(gradient.contiguous().numpy(), ctx.position, ctx.last)
        return torch.from_numpy(summed), None, None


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
def _sum_backwards(gradient: Array, position: Array, last: Array) -> Array:
    count, width = len(position), gradient.shape[1]
    sums = np.zeros((count + 1, width), gradient.dtype)
    for query in range(len(last)):
        total, part = sums[last[query]], gradient[query]
        for column in range(width):
            total[column] += part[column]
    for i in range(count - 1, 0, -1):
        if position[i]:
            total, part = sums[i - 1], sums[i]
            for column in range(width):
                total[column] += part[column]
    return sums[:count]


@compiled
def _prefix_winners(x: Array, position: Array, last: Array) -> Array:
    """For each query and column, the row of `x` that holds the prefix's maximum."""
    count, width = x.shape
    rows = np.full((count + 1, width), count)
    highest = np.empty(width, x.dtype)
    for i in range(count):
        for column in range(width):
            if position[i] == 0 or x[i, column] > highest[column]:
                highest[column], rows[i, column] = x[i, column], i
            else:
                rows[i, column] = rows[i - 1, column]
    return rows[last]
