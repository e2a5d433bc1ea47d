"""A table of results, written for a terminal, as Markdown or as LaTeX. Names stay text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from evaluation.text import aligned


@dataclass(frozen=True)
class Number:
    """A formatted number, and the ends of its interval if it has one."""

    value: str
    ends: tuple[str, str] | None = None

    @property
    def interval(self) -> str:
        return "[{}, {}]".format(*self.ends) if self.ends else ""

    def __str__(self) -> str:
        return f"{self.value} {self.interval}".strip()


@dataclass(frozen=True)
class Table:
    """Its `name` is safe as a file's."""

    name: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Number]]

    @property
    def is_numeric(self) -> list[bool]:
        """For each column."""
        return [
            any(isinstance(cell, Number) for cell in each) for each in zip(*self.rows, strict=True)
        ]

    def __str__(self) -> str:
        lines = [self.header, *([str(cell) for cell in row] for row in self.rows)]
        return f"{self.title}\n{aligned(lines)}"


_IN_MARKDOWN = re.compile(r"[\\`*_{}\[\]<>&|$~#!@:^]|(?<=www)\.")
_IN_LATEX = {
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    # At the start of a row, these would be read as part of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_LATEX = UnicodeToLatexEncoder(
    conversion_rules=[
        UnicodeToLatexConversionRule(RULE_DICT, {ord(k): v for k, v in _IN_LATEX.items()}),
        "defaults",
    ],
    unknown_char_warning=False,
)


def to_markdown(table: Table) -> str:
    """A table as GitHub reads it, without the title."""

    def written(cell: str | Number) -> str:
        if isinstance(cell, Number):
            return str(cell).replace("-", "−")
        return _IN_MARKDOWN.sub(r"\\\g<0>", one_line(cell))

    header, *rows = ([*map(written, row)] for row in (table.header, *table.rows))
    rule = ["---:" if is_numeric else "---" for is_numeric in table.is_numeric]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))


def to_latex(table: Table) -> str:
    """A `tabular` to `\\input`, with the rules of the booktabs package."""

    def written(cell: str | Number) -> str:
        if isinstance(cell, Number):
            interval = rf" {{\scriptsize${cell.interval}$}}" * bool(cell.ends)
            return f"${cell.value}${interval}"
        # Two hyphens or two apostrophes would merge into one sign.
        return re.sub(r"([-',])(?=\1)", r"\1{}", _LATEX.unicode_to_latex(one_line(cell)))

    header, *rows = (f"{' & '.join(map(written, row))} \\\\" for row in (table.header, *table.rows))
    columns = "".join("r" if is_numeric else "l" for is_numeric in table.is_numeric)
    lines = [f"% {one_line(table.title)}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header]
    return "\n".join([*lines, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def one_line(text: str) -> str:
    """With spaces for line breaks and other control characters."""
    return "".join(each if each.isprintable() else " " for each in text)
