"""Fictitious co-play (arXiv 2110.08176)."""

from learning.algo.makers.base import Maker


class FCP(Maker):
    """Plain self-play. Its variety is in the first weights, and in the stages that a pool takes."""

    name = "fcp"
