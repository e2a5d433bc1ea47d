"""Peers and pools, the files that list them, and who sits where."""
