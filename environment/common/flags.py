"""Command lines whose flags are made from the settings' own definitions."""

import argparse
import inspect
import re
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

from environment.common.errors import UserError, did_you_mean
from environment.common.settings import Settings, flag, plain_types, stated_limit

__all__ = ["Parser", "add_flags", "describe", "documented", "sections", "title"]

_STATES = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
    **dict.fromkeys(("none", "null"), None),
}


class Parser(argparse.ArgumentParser):
    """Takes underscores for hyphens and values as Python prints them, which is how a sweep passes
    them, and names the nearest flag to one that is misspelt."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **options})
        # Before Python 3.14, argparse takes -1e-2 for a flag.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}.")

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        words, switches = self._take_switches([_with_hyphens(word) for word in words])
        known, unknown = self.parse_known_args(words)
        if unknown:
            word = unknown[0].partition("=")[0]
            flags = [name.lstrip("-") for name in self._option_string_actions]
            hint = did_you_mean(word.lstrip("-"), flags, "--")
            raise UserError(f"Unknown {'flag' if word.startswith('-') else 'word'} {word}.{hint}")
        optional = [each for each in self._actions if each.default is None and not each.required]
        unset = {each.dest: None for each in optional if getattr(known, each.dest) == "None"}
        return vars(known) | unset | switches

    def _take_switches(self, words: list[str]) -> tuple[list[str], dict[str, bool | None]]:
        """The words without the values of `--x=False` and `--x False`, and each switch's state."""
        kept, switches = [], {}
        while words:
            word = words.pop(0)
            name, equals, text = word.partition("=")
            action = self._option_string_actions.get(name)
            if not (action and action.nargs == 0 and isinstance(action.const, bool)):
                kept.append(word)
                continue
            if not equals:
                has_value = words and words[0].lower() in ("true", "false", "none")
                text = words.pop(0) if has_value else "true"
            if text.lower() not in _STATES:
                raise UserError(f"{name} is a switch, so it takes true or false, not {text!r}.")
            state = _STATES[text.lower()]
            switches[action.dest] = None if state is None else state == action.const
            kept.append(name)
        return kept, switches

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
    for group, fields in sections(groups):
        # argparse lists a flag once, so a group that shares it only says how it differs.
        shared = [f"{flag(name)} {_default(fields[name])}" for name in fields if name in added]
        about = f"Also, as above: {', '.join(map(str.strip, shared))}." if shared else None
        section = parser.add_argument_group(title(group), about)
        for name, field in fields.items():
            if name not in added:
                others = [alias for alias, target in (aliases or {}).items() if target == name]
                _add_flag(section, [name, *others], field)
            added.add(name)


def sections(groups: Iterable[type[Settings]]) -> list[tuple[type, dict[str, FieldInfo]]]:
    """The groups, after the classes that they inherit settings from, with each one's own fields."""
    found = []
    for group in dict.fromkeys(base for each in groups for base in reversed(each.__mro__)):
        own = inspect.get_annotations(group)
        fields = group.model_fields if issubclass(group, Settings) else {}
        names = [name for name in fields if name in own]
        if names:
            found.append((group, {name: documented(group, name) for name in names}))
    return found


def title(group: type) -> str:
    return (group.__doc__ or group.__name__).strip().splitlines()[0]


def describe(field: FieldInfo) -> str:
    """A setting's help: its docstring, its choices or limit, and its plain default."""
    text = " ".join((field.description or "").split())
    if typing.get_origin(field.annotation) is typing.Literal:
        text += f" One of: {', '.join(map(str, typing.get_args(field.annotation)))}."
    if limit := stated_limit(field):
        text += f" At most {limit}."
    return f"{text} {_default(field)}".strip()


def documented(group: type, name: str) -> FieldInfo:
    """The field as a base class documents it, where a game only changed its default."""
    fields = [getattr(base, "model_fields", {}).get(name) for base in group.__mro__[:-2]]
    return next((field for field in fields if field and field.description), fields[0])  # type: ignore[return-value]


def _default(field: FieldInfo) -> str:
    default = None if field.is_required() or field.default_factory else field.default
    if isinstance(default, tuple):
        default = " ".join(map(str, default)) or None
    if default is None or default is False:
        return ""
    return f"[{'on' if default is True else default}]"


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
