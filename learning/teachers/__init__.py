"""The first stage of the `rapport` method, and the student's imitation of what it learned."""

from learning.teachers import imitation  # noqa: F401 (it registers itself)
