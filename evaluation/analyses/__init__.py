"""The analyses of the built-in games. Importing them registers them."""

from evaluation.analyses import kuhn, leduc, legged, overcooked  # noqa: F401
