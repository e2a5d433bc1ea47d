"""The painters of the built-in games. Importing them registers them."""

from evaluation.render.painters import kuhn, overcooked, predator_prey  # noqa: F401
