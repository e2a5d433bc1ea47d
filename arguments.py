"""The training command line: flat flags, made from the settings' own definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from environment.common.flags import Parser, add_flags
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups
from learning.config.plugins import import_plugins

DESCRIPTION = """Train an agent. Settings apply in this order: plain defaults, recipe, flags.
Hyphens and underscores are interchangeable, numbers can be written 3e-4, 30M or 1_000_000,
every switch --x has a --no-x, and `none` unsets a value. The defaults below are the plain ones."""


@dataclass(frozen=True)
class Request:
    """What the command line asks for."""

    flags: dict[str, Any]
    recipe: str | None
    run_dir: str | None
    resume: str | None
    plugins: list[str]


def parse(words: Sequence[str], prog: str = "train.py") -> Request:
    import_plugins(Parser.plugins_in(words))
    flags = _make_parser(prog).parse(words)
    commands = [flags.pop(name) for name in ("recipe", "run_dir", "resume", "plugin")]
    return Request(flags, *commands)


def _make_parser(prog: str) -> Parser:
    usage = f"{prog} --env-name NAME [--recipe NAME|FILE] [flags]\n       {prog} --resume DIR"
    parser = Parser(prog=prog, usage=usage, description=DESCRIPTION)
    add = parser.add_argument
    add(
        "--recipe",
        metavar="NAME|FILE",
        help="Settings to start from; `default` unless --algo is given.",
    )
    add("--run-dir", metavar="DIR", help="The new run's folder; by default one under runs/.")
    add("--resume", metavar="DIR", help="Continue a run; or any checkpoint, in a new --run-dir.")
    parser.add_plugin_flag()
    add_flags(parser, all_groups(), ALIASES)
    return parser
