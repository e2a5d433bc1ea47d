"""The painters of the built-in games. Importing them registers them."""

from evaluation.render.painters import crane, kuhn, legged, overcooked, predator_prey  # noqa: F401
