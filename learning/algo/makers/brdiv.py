"""Best-response diversity (arXiv 2207.14138)."""

import numpy as np

from environment.common.arrays import Array
from learning.algo.makers.base import Maker


class BRDiv(Maker):
    """Σ J(i, i) + w Σ_{i≠j} [2 J(i, i) − J(i, j) − J(j, i)].

    Each seat has its own weights, so a member is a peer and, in the ego's seat, its response.
    """

    name = "brdiv"

    def coefficients(self) -> Array:
        weight, is_own = self.settings.cross_play_weight, np.eye(self.size, dtype=bool)
        return np.where(is_own, 1 + 2 * weight * (self.size - 1), -2 * weight)
