"""Every method of a study file with every seed, and what they come to."""
