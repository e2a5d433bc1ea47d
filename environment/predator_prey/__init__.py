"""Predator-prey with watchtowers: find out which prey the other predator leaves to you."""

from environment.predator_prey.game import PredatorPrey

__all__ = ["PredatorPrey"]
