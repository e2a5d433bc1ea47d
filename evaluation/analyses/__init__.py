"""The analyses of the built-in games. Importing them registers them."""

from evaluation.analyses import kuhn, legged, overcooked  # noqa: F401
