"""`python -m experiments vbpe`."""

from collections.abc import Sequence

from environment import UserError
from environment.common.flags import Parser, add_flags
from experiments.vbpe import train_vbpe
from learning.configuration import ALIASES
from learning.groups import all_groups
from learning.plugins import import_plugins


def main(words: Sequence[str]) -> int:
    import_plugins(Parser.plugins_in(words))
    parser = Parser(
        prog="python -m experiments vbpe",
        usage="%(prog)s --env-name NAME --run-dir DIR [flags]",
        description="Train best responses, then a VBPE agent; the same command again continues. "
        "Flags are the agent's, and those of the game, seed and hardware serve both stages.",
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
    parser.add_plugin_flag()
    add_flags(parser, all_groups(), ALIASES)
    options = parser.parse(words)
    if "env_name" not in options:
        raise UserError("--env-name is needed, such as --env-name KuhnPoker.")
    stopped_by = train_vbpe(plugins=options.pop("plugin"), **options)
    return 128 + stopped_by if stopped_by else 0
