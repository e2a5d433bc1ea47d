"""`python -m evaluation run|report|render`."""

import importlib
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from environment import UserError
from environment.common.errors import did_you_mean, exit_status
from environment.common.flags import Parser
from evaluation.invocation import program
from learning.plugins import import_plugins

COMMANDS = {
    "run": "Score an agent against a pool of peers.",
    "report": "Write one HTML page about one or more runs.",
    "render": "Draw an agent's play as a GIF or a video.",
}
"""Each is a module of `evaluation.commands`, with `add_arguments` and `execute`."""


def evaluate(words: Sequence[str]) -> int:
    if not words:
        raise UserError(f"Give a command: {', '.join(COMMANDS)}. --help says what they do.")
    name, *words = words
    if name in ("-h", "--help"):
        print(f"usage: {program()} {'|'.join(COMMANDS)} DIR [flags]\n")
        print("\n".join(f"  {each:8}{text}" for each, text in COMMANDS.items()))
        print("\nEach command has its own --help.")
        return 0
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS)
        raise UserError(f"Unknown command {name!r}.{hint} Give one of {', '.join(COMMANDS)}.")
    with redirect_stdout(sys.stderr):  # Simulators announce themselves, even before --json.
        import_plugins(Parser.plugins_in(words))
    command, description = importlib.import_module(f"evaluation.commands.{name}"), COMMANDS[name]
    parser = Parser(prog=f"{program()} {name}", description=description, conflict_handler="resolve")
    command.add_arguments(parser)
    parser.add_plugin_flag()
    return int(command.execute(parser.parse(words)))


def main(words: Sequence[str] | None = None) -> int:
    return exit_status(lambda: evaluate(sys.argv[1:] if words is None else words))


if __name__ == "__main__":
    sys.exit(main())
