"""Command lines whose flags are made from the settings' own definitions."""

import argparse
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

from environment.common.errors import UserError, did_you_mean
from environment.common.settings import Settings, flag, plain_types

__all__ = ["Parser", "add_flags", "describe", "documented", "title"]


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

    def add_plugin_flag(self) -> None:
        self.add_argument(
            "--plugin",
            metavar="MODULE",
            action="append",
            default=[],
            help="Import a module or .py file of yours first.",
        )

    @classmethod
    def plugins_in(cls, words: Sequence[str]) -> list[str]:
        """Plugins can add flags, so they are needed before the rest can be parsed."""
        early = cls(add_help=False)
        early.add_plugin_flag()
        return list(early.parse_known_args(words)[0].plugin)


def add_flags(
    parser: argparse.ArgumentParser,
    groups: Iterable[type[Settings]],
    aliases: Mapping[str, str] | None = None,
) -> None:
    """A section for each group. Only the flags that are given appear among the options."""
    added: set[str] = set()
    for group in groups:
        section = parser.add_argument_group(title(group))
        for name in group.model_fields:
            if name not in added:
                others = [alias for alias, target in (aliases or {}).items() if target == name]
                _add_flag(section, [name, *others], documented(group, name))
            added.add(name)


def title(group: type[Settings]) -> str:
    return (group.__doc__ or group.__name__).strip().splitlines()[0]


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


def documented(group: type, name: str) -> FieldInfo:
    """The field as a base class documents it, where a game only changed its default."""
    fields = [getattr(base, "model_fields", {}).get(name) for base in group.__mro__[:-2]]
    return next((field for field in fields if field and field.description), fields[0])  # type: ignore[return-value]


def _add_flag(section: Any, names: list[str], field: FieldInfo) -> None:
    common = {"dest": names[0], "default": argparse.SUPPRESS}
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
