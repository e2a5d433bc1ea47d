"""Noticing a bonus that pays more than the game does."""

from torch import Tensor

from learning.monitor.progress import warn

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
