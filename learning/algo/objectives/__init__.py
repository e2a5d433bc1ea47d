"""Losses and rewards that any algorithm can add. Rewards are shaped in this order."""

# isort: off
from learning.algo.objectives import desire, classification, identification, visits
from learning.algo.objectives import contrastive, peer_prediction, regulariser
from learning.algo.objectives import soft_imitation, transition, values
# isort: on

__all__ = [
    "classification",
    "contrastive",
    "desire",
    "identification",
    "peer_prediction",
    "regulariser",
    "soft_imitation",
    "transition",
    "values",
    "visits",
]
