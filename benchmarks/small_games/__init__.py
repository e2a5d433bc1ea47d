"""Three games whose best scores are known, for `python -m benchmarks.adaptation`."""
