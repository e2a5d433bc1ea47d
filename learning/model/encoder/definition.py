"""What the history encoder computes, written for reading. Tests hold the fast forms to it."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from learning.model.encoder.batched import HistoryEncoder
from learning.model.encoder.pooling import Pooling
from learning.storage.packing import Packed


def encode(encoder: HistoryEncoder, episodes: Sequence[Tensor]) -> Tensor:
    """post(pool over episodes(pool over steps(pre(token)))), as [outputs].

    Each of `episodes` is [steps, token size]. The last is the current one, as far as it has come.
    """
    summaries = [pool(encoder.steps, encoder.pre(tokens)) for tokens in episodes]
    stacked = torch.stack(summaries) if summaries else torch.zeros(0, encoder.steps.width)
    return encoder.project(pool(encoder.episodes, stacked)[None])[0]


def pool(pooling: Pooling, x: Tensor) -> Tensor:
    """[elements, width] as one [width] vector, such as their mean. No elements give zeros."""
    if not len(x):
        return x.new_zeros(pooling.width)
    if pooling.transformer:
        x = pooling.transform(x, Packed(np.array([len(x)])))
    rule = pooling.aggregation
    neutral = x.new_full((1, rule.lifted_width), rule.neutral)
    total = reduce(rule.combine, rule.lift(x).split(1), neutral)
    return rule.finish(total, x.new_tensor([[len(x)]]))[0]
