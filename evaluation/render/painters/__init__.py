"""The painters of the built-in games. Importing them registers them."""

from evaluation.render.painters import (  # noqa: F401
    arm,
    crane,
    foraging,
    hanabi,
    kuhn,
    leduc,
    legged,
    overcooked,
    overcooked_ai,
    predator_prey,
)
