"""The command lines of `python -m experiments`, one module for each."""
