"""Measuring, testing and watching a time-aware policy."""

from evaluation.time_aware.agent import TimedAgent

__all__ = ["TimedAgent"]
