"""A game as the learner's batched view: against a pool, or in self-play."""
