"""Losses that any algorithm can add to its own. PACE's is in `learning.algo.pace`."""
