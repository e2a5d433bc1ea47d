"""Makers of peers: parts that train a run's `--num-policies` to differ from each other."""
