"""Every method of a study file with every seed, any tuning before that, and what they come to."""
