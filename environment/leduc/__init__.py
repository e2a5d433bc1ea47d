"""Leduc poker: six cards, two rounds of betting, and an opponent whose style can be exploited."""

from environment.leduc.game import LeducPoker

__all__ = ["LeducPoker"]
