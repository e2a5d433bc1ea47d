"""Speed and long training: run each file from the project folder."""

import environment  # noqa: F401 (before torch, as in the commands, so that idle threads sleep)
