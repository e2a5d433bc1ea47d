"""The commands that try one game or score one agent, one module for each."""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

from environment.common.flags import Parser
from evaluation.invocation import spelling
from learning.config.plugins import import_plugins


def parse(
    name: str, add_arguments: Callable[[argparse.ArgumentParser], None], words: Sequence[str]
) -> dict[str, Any]:
    """A command's options. Its plugins are imported first, since they can add flags."""
    with redirect_stdout(sys.stderr):  # Simulators announce themselves, even before --json.
        import_plugins(Parser.plugins_in(words))
    parser = Parser(prog=spelling(name), conflict_handler="resolve")
    add_arguments(parser)
    parser.add_plugin_flag()
    return parser.parse(words)
