"""`rapport check`: try a game and its peers before training on them."""

import argparse
from collections.abc import Sequence

from environment import GAMES
from environment.common.flags import add_flags
from environment.names import ADAPTER_SETTINGS
from evaluation.checkup import CheckSettings, check_game
from evaluation.commands import parse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--env-name", metavar="NAME", required=True, help="As for training.")
    games = [*(game.Settings for game in GAMES.values()), *ADAPTER_SETTINGS]
    add_flags(parser, [CheckSettings, *games])


def main(words: Sequence[str]) -> int:
    options = parse("check", add_arguments, words)
    del options["plugin"]
    checkup = check_game(options.pop("env_name"), options)
    print(checkup)
    return 1 if checkup.problems else 0
