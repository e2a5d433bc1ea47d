"""Laying out text for the terminal."""

from collections.abc import Sequence


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """A table, with columns as wide as their cells."""
    cells = [[_printable(cell) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def with_notes(paragraphs: Sequence[str], notes: Sequence[str]) -> str:
    return "\n\n".join([*paragraphs, "\n".join(notes)] if notes else paragraphs)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
