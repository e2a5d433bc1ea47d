"""`rapport check`: try a game and its peers before training on them."""

from collections.abc import Sequence

from environment.common.flags import add_flags
from environment.names import game_groups
from evaluation.checkup import CheckSettings, check_game
from evaluation.commands import new_parser


def main(words: Sequence[str]) -> int:
    parser = new_parser("check", words)
    parser.add_argument("--env-name", metavar="NAME", required=True, help="As for training.")
    add_flags(parser, [CheckSettings, *game_groups()])
    options = parser.parse(words)
    del options["plugin"]
    checkup = check_game(options.pop("env_name"), options)
    print(checkup)
    return 1 if checkup.problems else 0
