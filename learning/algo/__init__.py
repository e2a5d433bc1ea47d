"""Algorithms, and the objectives that they share. Importing this registers them all."""

from learning.algo import dqn, objectives, ppo, random_policy, vbpe

__all__ = ["dqn", "objectives", "ppo", "random_policy", "vbpe"]
