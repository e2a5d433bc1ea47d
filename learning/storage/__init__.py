"""Rollouts, histories and replay, and the minibatches that are drawn from them."""
