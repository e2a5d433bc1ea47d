"""Level-based foraging: find out which food the other players will go for, and meet them there."""

from environment.foraging.game import Foraging

__all__ = ["Foraging"]
