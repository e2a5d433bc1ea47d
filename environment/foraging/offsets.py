"""The standard observation, followed by where each food lies from each player.

It shows nothing new, but a small network takes millions of steps to learn these differences.
"""

import numpy as np

from environment.common.arrays import Array, compiled

PER_PAIR = 6


@compiled
def with_offsets(standard: Array, num_foods: int) -> Array:
    """For each food and player: the offsets in row and column, their signs, the distance in
    steps, and whether that is 1. All are 0 if either of the two is out of sight or gone."""
    count, size = standard.shape
    num_players = size // 3 - num_foods
    extended = np.zeros((count, size + PER_PAIR * num_foods * num_players), np.float32)
    extended[:, :size] = standard
    for obs in extended:
        for food in range(num_foods):
            for player in range(num_players):
                there, here = 3 * food, 3 * (num_foods + player)
                if obs[there + 2] and obs[here + 2]:
                    down, right = obs[there] - obs[here], obs[there + 1] - obs[here + 1]
                    steps = abs(down) + abs(right)
                    at = size + PER_PAIR * (food * num_players + player)
                    obs[at], obs[at + 1] = down, right
                    obs[at + 2], obs[at + 3] = np.sign(down), np.sign(right)
                    obs[at + 4], obs[at + 5] = steps, steps == 1
    return extended
