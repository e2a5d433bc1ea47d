"""`python -m evaluation run|report|render`: the older form of those `rapport` commands."""

import sys
from collections.abc import Sequence

from rapport import cli
from rapport.cli import evaluation_main as main

COMMANDS = {word: cli.COMMANDS[name].purpose for word, name in cli.MENUS["evaluation"].items()}


def evaluate(words: Sequence[str]) -> int:
    return cli.dispatch(words, "evaluation")


if __name__ == "__main__":
    sys.exit(main())
