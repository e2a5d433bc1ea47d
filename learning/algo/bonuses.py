"""What bonuses share: the best value so far in each row, and a warning when one pays too much."""

import torch
from torch import Tensor

from environment.common.output import warn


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


ROLLOUTS = 25
"""In a row. A bonus may well lead at the start, while the game still pays nothing."""


class BonusWatch:
    """Warns once, when the bonus that `flag` pays has long outweighed the game's reward."""

    def __init__(self, flag: str) -> None:
        self._flag, self._streak, self._has_warned = flag, 0, False

    def compare(self, bonus: Tensor, reward: Tensor) -> None:
        """Each is a rollout's [steps, rows]."""
        paid, earned = float(bonus.mean().abs()), float(reward.abs().mean())
        self._streak = self._streak + 1 if paid > earned else 0
        if self._streak == ROLLOUTS and not self._has_warned:
            self._has_warned = True
            warn(
                f"the bonus of {self._flag} has outweighed the game's reward for {ROLLOUTS} "
                f"rollouts ({paid:.2g} a step against {earned:.2g}), so the agent may prefer it "
                "to the task. Try a lower weight."
            )
