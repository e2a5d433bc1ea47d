"""Numbers and lists as people type them, on a command line or in a file."""

import ast
import itertools
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any, Self

_NUMBER = re.compile(r"([-+]?(?:\d[\d_]*(?:\.[\d_]*)?|\.\d+)(?:[eE][-+]?\d{1,3})?) ?([kKMBG]?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.])\d{3}(\1\d{3})+")
_DECIMALS_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
_CUT_THOUSANDS = re.compile(r"[1-9]\d{0,2} 0\d\d")
_SUFFIXES = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "G": 10**9}


class Spelt:
    """A YAML number whose `str` is what was typed. Only a setting's type says what 007 means."""

    text: str

    def spelt(self, text: str) -> Self:
        self.text = text
        return self

    def __str__(self) -> str:
        return self.text


class SpeltInt(Spelt, int):
    pass


class SpeltFloat(Spelt, float):
    pass


def without_spelling(value: Any) -> Any:
    """The same data, in built-in types alone."""
    if type(value) is dict:
        return {without_spelling(key): without_spelling(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(without_spelling, value))
    return value.real if isinstance(value, SpeltInt | SpeltFloat) else value


def read_text(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("needs text (in quotes, if it is `true` or `false`)")
    return str(value) if isinstance(value, Spelt) else value


def read_number(value: Any, is_whole: bool = False) -> Any:
    """Read `3e-4`, `30M` and `1_000_000`; anything else is left for validation to refuse."""
    if isinstance(value, bool):
        raise ValueError("needs a number")
    if not isinstance(value, str | Spelt):
        return value
    text = str(value).strip()
    if _DECIMALS_OR_THOUSANDS.fullmatch(text) and (is_whole or "," in text):
        raise ValueError(
            f"is ambiguous, as {text[-4]!r} may mark decimals or thousands: write a number such "
            f"as {text[:-4]}{text[-3:]} or {float(text.replace(',', '.')):g}"
        )
    if thousands := _THOUSANDS.fullmatch(text):
        text = text.replace(thousands[1], "")
    if not (match := _NUMBER.fullmatch(text)):
        return without_spelling(value)
    number = Decimal(match[1].replace("_", "")) * _SUFFIXES[match[2]]
    return int(number) if number == number.to_integral_value() else float(number)


def read_list(value: Any, of_numbers: bool) -> list[Any]:
    """From a list, one item, or the text that Python prints for a list. Numbers can also be
    separated by commas or spaces."""
    items = list(value) if isinstance(value, list | tuple) else [value]
    if all(isinstance(item, str) for item in items):
        text = " ".join(items)
        if re.fullmatch(r"[\[(](['\"].*)?[\])]", text):
            with suppress(ValueError, SyntaxError, TypeError):
                return list(ast.literal_eval(f"[{text[1:-1]}]"))
        if of_numbers:
            items = text.strip("[]()").replace(",", " ").split()
    for first, second in itertools.pairwise(items if of_numbers else ()):
        if _CUT_THOUSANDS.fullmatch(f"{first} {second}"):
            raise ValueError(
                f"is ambiguous, as {first},{second} may be one number or two: write a list "
                "without thousands separators or leading zeros"
            )
    return items
