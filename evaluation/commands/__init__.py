"""The command lines of `python -m evaluation`, one module for each."""
