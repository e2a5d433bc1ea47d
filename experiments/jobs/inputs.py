"""The former place of `learning.input_files`."""

from learning.input_files import *  # noqa: F403
