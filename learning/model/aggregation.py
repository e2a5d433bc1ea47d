"""Ways to turn a sequence into one vector that can be kept up to date element by element."""

import math

import torch
from torch import Tensor, nn

from environment.common.registry import Registry
from learning.model.scan import Combine, larger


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
        return x

    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        """`length` is [samples, 1]."""
        return total


AGGREGATIONS: Registry[type[Aggregation]] = Registry("aggregation")


@AGGREGATIONS.register("mean")
class Mean(Aggregation):
    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        return total * length.clamp_min(1).reciprocal_()


@AGGREGATIONS.register("sum")
class Sum(Aggregation):
    pass


@AGGREGATIONS.register("max")
class Max(Aggregation):
    combine = staticmethod(larger)
    neutral = -math.inf

    def finish(self, total: Tensor, length: Tensor) -> Tensor:
        if not total.is_cpu:
            return total.masked_fill(length == 0, 0.0)
        # A CPU is slow to fill by a mask, and finding the rows would keep a GPU waiting.
        empty = (length[:, 0] == 0).nonzero()[:, 0]
        return total.index_fill(0, empty, 0.0) if len(empty) else total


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
