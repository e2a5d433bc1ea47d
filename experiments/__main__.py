"""`python -m experiments COMMAND`: the older form of those `rapport` commands."""

import sys
from collections.abc import Sequence

from rapport import cli
from rapport.cli import experiments_main as main

COMMANDS = {word: cli.COMMANDS[name].purpose for word, name in cli.MENUS["experiments"].items()}


def dispatch(words: Sequence[str]) -> int:
    return cli.dispatch(words, "experiments")


if __name__ == "__main__":
    sys.exit(main())
