"""The names under which the built-in parts' modules were first released."""

from learning.algo import pace, reward_shapers, soft_imitation
from learning.algo.callbacks import critic_warmup, curriculum, matchmaking, milestones
from learning.algo.losses import advice, bounds, constraints, latent, prediction

classification = identification = pace
desire = reward_terms = visits = reward_shapers
contrastive = regulariser = latent
peer_prediction = transition = values = prediction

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
    "transition",
    "values",
    "visits",
]
