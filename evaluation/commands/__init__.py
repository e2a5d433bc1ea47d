"""The commands that try one game or score one agent, one module for each."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from environment.common.flags import Parser
from evaluation.invocation import spelling
from learning.config.plugins import import_plugins


def new_parser(name: str, words: Sequence[str]) -> Parser:
    """The plugins that `words` name are imported first, since they can add flags."""
    with redirect_stdout(sys.stderr):  # Simulators announce themselves, even before --json.
        import_plugins(Parser.plugins_in(words))
    parser = Parser(prog=spelling(name), conflict_handler="resolve")
    parser.add_plugin_flag()
    return parser
