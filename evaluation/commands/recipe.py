"""`rapport recipe`: the settings that a run with this recipe and these flags would have."""

import sys
import textwrap
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from environment import GAMES
from environment.common.flags import add_flags, title
from environment.common.yaml_files import to_yaml
from evaluation.commands import new_parser
from learning import Config, configure
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups


def main(words: Sequence[str]) -> int:
    parser = new_parser("recipe", words)
    parser.add_argument("recipe", metavar="NAME|FILE", help="A built-in recipe, or your own.")
    parser.add_argument("--all", action="store_true", help="Also show the plain defaults.")
    add_flags(parser, all_groups(), ALIASES)
    flags = parser.parse(words)
    recipe, is_whole, _ = (flags.pop(name) for name in ("recipe", "all", "plugin"))
    if not Path(recipe).suffix:
        flags.setdefault("env_name", next(name for name in GAMES if GAMES[name].is_default))
    with redirect_stdout(sys.stderr):  # An outside environment may print.
        config = configure(recipe=recipe, **flags)
    print(as_recipe(config, is_whole))
    return 0


def as_recipe(config: Config, is_whole: bool) -> str:
    """YAML that gives the same settings as --recipe, by group, and says what was dropped."""
    sections = []
    for group in config.groups:
        if values := group.model_dump(include=None if is_whole else set(group.changed())):
            lines = (_line(name, value) for name, value in values.items())
            sections.append("\n".join([f"# {title(type(group))}", *lines]))
    if config.dropped:
        sections.append(textwrap.indent(config.describe_dropped(), "# "))
    return "\n\n".join(sections)


def _line(name: str, value: object) -> str:
    text = to_yaml({name: value}).strip()
    return text[1:-1] if text.startswith("{") else text
