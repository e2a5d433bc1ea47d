"""Learning from other policies: the `rapport` method's two stages, and distillation."""

from learning.teachers import distillation, imitation  # noqa: F401 (they register, in this order)
