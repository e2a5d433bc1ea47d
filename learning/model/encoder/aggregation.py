"""Ways to turn a sequence into one vector that can be kept up to date element by element."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from environment.common.arrays import Array
from environment.common.registry import Registry
from learning.kernels.dense import is_plain
from learning.model.encoder.scan import Combine, larger, prefix_totals
from learning.storage.packing import Packed


class Aggregation(nn.Module):
    """`finish(combine(lift(x) for x in sequence), length)`. An empty sequence gives zeros.

    `combine` must be associative, which is what lets one definition serve acting and learning.
    """

    combine: Combine = staticmethod(torch.add)
    neutral = 0.0

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lifted_width = width

    def lift(self, x: Tensor) -> Tensor:
        """[elements, width] as the [elements, lifted width] that are combined."""
        return x

    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        """`length` is [samples, 1]."""
        return total

    def prefix_totals(
        self, lifted: Tensor, packed: Packed, sequence: Array, count: Array
    ) -> Tensor:
        """For each query, the first `count` elements of its `sequence`, combined."""
        return prefix_totals(lifted, packed, sequence, count, self.combine, self.neutral)


AGGREGATIONS: Registry[type[Aggregation]] = Registry("aggregation")


@AGGREGATIONS.register("mean")
class Mean(Aggregation):
    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        return total * length.clamp_min(1).reciprocal_()


@AGGREGATIONS.register("sum")
class Sum(Aggregation):
    pass


@AGGREGATIONS.register("evidence")
class SumOfEvidence(Sum):
    """Its name chooses the `EvidenceEncoder`, whose elements are log-likelihoods."""


@AGGREGATIONS.register("max")
class Max(Aggregation):
    combine = staticmethod(larger)
    neutral = -math.inf

    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        if not is_plain(total):
            return total.masked_fill(length == 0, 0.0)
        # A CPU is slow to fill by a mask, and finding the rows would keep a GPU waiting.
        empty = np.flatnonzero(length.numpy() == 0)
        return total.index_fill(0, torch.from_numpy(empty), 0.0) if len(empty) else total


def _halves(x: Tensor) -> list[Tensor]:
    return list(x.split([x.shape[1] // 2, x.shape[1] - x.shape[1] // 2], 1))


def _add_and_keep_larger(a: Tensor, b: Tensor) -> Tensor:
    (sum_a, max_a), (sum_b, max_b) = _halves(a), _halves(b)
    return torch.cat([sum_a + sum_b, larger(max_a, max_b)], 1)


@AGGREGATIONS.register("mean_max")
class MeanAndMax(Aggregation):
    """Half of the features are means, for how often things happen. The others are maxima, of
    no less than 0, for what happens once."""

    combine = staticmethod(_add_and_keep_larger)

    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        sums, maxima = _halves(total)
        return torch.cat([sums * length.clamp_min(1).reciprocal_(), maxima], 1)

    def prefix_totals(
        self, lifted: Tensor, packed: Packed, sequence: Array, count: Array
    ) -> Tensor:
        for_sums, for_maxima = _halves(lifted)
        sums = prefix_totals(for_sums, packed, sequence, count, torch.add, 0.0)
        maxima = prefix_totals(for_maxima, packed, sequence, count, larger, -math.inf)
        return torch.cat([sums, maxima.relu()], 1)


@AGGREGATIONS.register("attn")
class Attention(Aggregation):
    """A softmax-weighted mean, scored by a learned query."""

    # Bounded scores need no running maximum to keep their exponentials finite.
    SCORE_BOUND = 10.0

    def __init__(self, width: int) -> None:
        super().__init__(width + 1)
        self.query = nn.Parameter(torch.randn(width, 1) / math.sqrt(width))

    def lift(self, x: Tensor) -> Tensor:
        weight = (torch.tanh(x @ self.query / self.SCORE_BOUND) * self.SCORE_BOUND).exp()
        return torch.cat([weight * x, weight], 1)

    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        return total[:, :-1] / (total[:, -1:] + (length == 0))
