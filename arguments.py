"""The training command line: flat flags, made from the settings' own definitions."""

import argparse
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

from environment import UserError
from environment.common.errors import did_you_mean
from environment.common.settings import flag, plain_types
from learning.configuration import ALIASES
from learning.groups import all_groups, title
from learning.plugins import import_plugins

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


class Parser(argparse.ArgumentParser):
    """Takes underscores for hyphens, and names the nearest flag to one that is misspelt."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **options})

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}.")

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        known, unknown = self.parse_known_args([_with_hyphens(word) for word in words])
        if unknown:
            word = unknown[0].partition("=")[0]
            flags = [name.lstrip("-") for name in self._option_string_actions]
            hint = did_you_mean(word.lstrip("-"), flags, "--")
            raise UserError(f"Unknown {'flag' if word.startswith('-') else 'word'} {word}.{hint}")
        return vars(known)


def parse(words: Sequence[str], prog: str = "train.py") -> Request:
    early = Parser(add_help=False)
    early.add_argument("--plugin", action="append", default=[])
    import_plugins(early.parse_known_args(words)[0].plugin)
    flags = _make_parser(prog).parse(words)
    commands = [flags.pop(name) for name in ("recipe", "run_dir", "resume", "plugin")]
    return Request(flags, *commands)


def describe(field: FieldInfo) -> str:
    """A setting's help: its docstring, its choices and its plain default."""
    text = " ".join((field.description or "").split())
    if typing.get_origin(field.annotation) is typing.Literal:
        text += f" One of: {', '.join(map(str, typing.get_args(field.annotation)))}."
    default = None if field.is_required() or field.default_factory else field.default
    if isinstance(default, tuple):
        default = " ".join(map(str, default)) or None
    if default is None or default is False:
        return text
    return f"{text} [{'on' if default is True else default}]"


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
    add(
        "--plugin",
        metavar="MODULE",
        action="append",
        default=[],
        help="Import a module or .py file of yours first.",
    )
    added: set[str] = set()
    for group in all_groups():
        section = parser.add_argument_group(title(group))
        for name, field in group.model_fields.items():
            if name not in added:
                field = field if field.description else _documented(group, name)
                _add_flag(section, name, field)
            added.add(name)
    return parser


def _documented(group: type, name: str) -> FieldInfo:
    """The field as a base class documents it, where a game only changed its default."""
    fields = [getattr(base, "model_fields", {}).get(name) for base in group.__mro__[:-2]]
    return next((field for field in fields if field and field.description), fields[0])  # type: ignore[return-value]


def _add_flag(section: Any, name: str, field: FieldInfo) -> None:
    names = [name, *(alias for alias, target in ALIASES.items() if target == name)]
    common = {"dest": name, "default": argparse.SUPPRESS}
    shown = {"help": describe(field).replace("%", "%%"), **common}
    kinds = plain_types(field.annotation)
    if bool in kinds:
        section.add_argument(*map(flag, names), action="store_true", **shown)
        turned_off = [flag(f"no_{each}") for each in names]
        section.add_argument(*turned_off, action="store_false", help=argparse.SUPPRESS, **common)
    else:
        metavar = "N" if kinds & {int, float} else "TEXT"
        nargs = "*" if tuple in kinds else None
        section.add_argument(*map(flag, names), nargs=nargs, metavar=metavar, **shown)


def _with_hyphens(word: str) -> str:
    if not word.startswith("--"):
        return word
    name, equals, value = word.partition("=")
    return name.replace("_", "-") + equals + value
