"""`rapport check`: try a game and its peers before training on them."""

import argparse
from collections.abc import Sequence

from environment.common.flags import add_flags
from environment.names import game_groups
from evaluation.checkup import CheckSettings, check_game
from evaluation.commands import parse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--env-name", metavar="NAME", required=True, help="As for training.")
    add_flags(parser, [CheckSettings, *game_groups()])


def main(words: Sequence[str]) -> int:
    options = parse("check", add_arguments, words)
    del options["plugin"]
    checkup = check_game(options.pop("env_name"), options)
    print(checkup)
    return 1 if checkup.problems else 0
