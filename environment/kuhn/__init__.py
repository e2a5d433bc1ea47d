"""Kuhn poker: three cards, one bet, and an opponent whose habits can be exploited."""

from environment.kuhn.game import KuhnPoker

__all__ = ["KuhnPoker"]
