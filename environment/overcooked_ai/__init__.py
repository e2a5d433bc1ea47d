"""Classic Overcooked (Carroll et al. 2019): two cooks make onion soups together."""

from environment.overcooked_ai.game import OvercookedAI

__all__ = ["OvercookedAI"]
