"""Overcooked: two cooks, one of whom must find out which dish the other wants."""

from environment.overcooked.game import Overcooked

__all__ = ["Overcooked"]
