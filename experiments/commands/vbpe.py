"""`rapport vbpe`."""

from collections.abc import Sequence

from environment import UserError
from environment.common.flags import add_flags
from experiments.commands.shared import new_parser
from experiments.vbpe import train_vbpe
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups


def main(words: Sequence[str]) -> int:
    parser = new_parser(
        "vbpe",
        "--env-name NAME --run-dir DIR [flags]",
        "Train best responses, then a VBPE agent; the same command again continues. "
        "Flags are the agent's, and those of the game, seed and hardware serve both stages.",
        words,
    )
    add = parser.add_argument
    add("--run-dir", metavar="DIR", required=True, help="Gets best_responses/ and agent/.")
    add("--recipe", metavar="NAME|FILE", default="vbpe", help="The agent's recipe. [vbpe]")
    add(
        "--best-response-recipe",
        metavar="NAME|FILE",
        default="best_response",
        help="The first stage's recipe. [best_response]",
    )
    add_flags(parser, all_groups(), ALIASES)
    options = parser.parse(words)
    if "env_name" not in options:
        raise UserError("--env-name is needed, such as --env-name KuhnPoker.")
    stopped_by = train_vbpe(plugins=options.pop("plugin"), **options)
    return 128 + stopped_by if stopped_by else 0
