"""The commands that make several runs, one module for each."""
