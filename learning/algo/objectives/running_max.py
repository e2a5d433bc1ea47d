"""The best value so far in each row, which several rewards pay for."""

import torch
from torch import Tensor


def follow(
    values: Tensor, valid: Tensor, resets: Tensor, carried: Tensor, floor: float, keep_best: bool
) -> tuple[Tensor, Tensor]:
    """The level before and after each step: the last valid value, or with `keep_best` the best.

    `values` is [steps, rows, columns]. After a step with `resets` the level returns to `floor`.
    `carried` is the level from the rollout before, and is updated in place.
    """
    level, before, after = carried, [], []
    for value, is_valid, reset in zip(values, valid[..., None], resets[..., None], strict=True):
        before.append(level)
        after.append(torch.where(is_valid, value.maximum(level) if keep_best else value, level))
        level = after[-1].masked_fill(reset, floor)
    levels = torch.stack(before), torch.stack(after)
    carried.copy_(level)
    return levels
