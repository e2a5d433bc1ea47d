"""Hanabi for two: see only the other's cards, and find out what its hints are meant to say."""

from environment.hanabi.game import Hanabi

__all__ = ["Hanabi"]
