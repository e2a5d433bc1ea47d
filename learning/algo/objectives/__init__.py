"""Losses and rewards that any algorithm can add. Rewards are shaped in this order."""

# isort: off
from learning.algo.objectives import desire, classification, reward_terms, identification, visits
from learning.algo.objectives import contrastive, peer_prediction, regulariser
from learning.algo.objectives import advice, soft_imitation, transition, values
from learning.algo.objectives import bounds, constraints, critic_warmup, matchmaking
from learning.algo.objectives import curriculum, milestones, strangers
# isort: on

__all__ = [
    "advice",
    "bounds",
    "classification",
    "constraints",
    "contrastive",
    "critic_warmup",
    "curriculum",
    "desire",
    "identification",
    "matchmaking",
    "milestones",
    "peer_prediction",
    "regulariser",
    "reward_terms",
    "soft_imitation",
    "strangers",
    "transition",
    "values",
    "visits",
]
