"""What validation chose: the trials of each search, or the points of each grid, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evaluation.export import write_table
from experiments.comparison.markup import Number, Table
from experiments.comparison.tables import NO_VALUE, decimals_for
from experiments.study.folder import read_table
from experiments.study.plan import name_of_point
from experiments.study.search import Search


@dataclass(frozen=True)
class Candidate:
    """A trial, or a point of the grid."""

    number: int
    point: Mapping[str, Any]
    validation: Mapping[str, float] | None
    """The mean over its seeds. None if it failed."""
    error: str = ""


@dataclass(frozen=True)
class Choice:
    """The candidates of one recipe in one game, with the chosen one first."""

    game: str
    recipe: str
    candidates: Sequence[Candidate]

    @classmethod
    def of(cls, search: Search) -> "Choice":
        trials = ((at, search.trials[at]) for at in search.ranking())
        found = [Candidate(at + 1, search.point(at), t.validation, t.error) for at, t in trials]
        return cls(search.entry.game.name, search.entry.name, found)


def write_choices(choices: Sequence[Choice], path: Path) -> None:
    """tuning.csv: a row for each candidate."""
    header = ["game", "recipe", "rank", "trial", "settings"]
    lines: list[list[Any]] = [[*header, "validation_success", "validation_return", "error"]]
    for choice in choices:
        for rank, each in enumerate(choice.candidates, 1):
            means = each.validation or {}
            line = [choice.game, choice.recipe, rank if means else None, each.number]
            scores = means.get("success"), means.get("return")
            lines.append([*line, name_of_point(each.point), *scores, each.error])
    write_table(lines, path)


def choice_tables(folder: Path) -> list[Table]:
    """The settings that were chosen, if the folder's study chose any."""
    rows = read_table(folder / "tuning.csv") if (folder / "tuning.csv").exists() else []
    lines = []
    for row in (row for row in rows if row["rank"] == "1"):
        tried = sum((each["game"], each["recipe"]) == (row["game"], row["recipe"]) for each in rows)
        line: dict[str, str | Number] = {"Game": row["game"] or NO_VALUE, "Method": row["recipe"]}
        line |= {"Tried": Number(str(tried)), "Chosen": row["settings"]}
        for measure in ("success", "return"):
            column = f"validation_{measure}"
            alike = [float(r[column]) for r in rows if r["game"] == row["game"] and r[column]]
            value = row[column] and Number(f"{float(row[column]):z.{decimals_for(alike)}f}")
            line[measure.capitalize()] = value or NO_VALUE
        lines.append(line)
    if not lines:
        return []
    header = [name for name in lines[0] if any(line[name] != NO_VALUE for line in lines)]
    title = "The settings chosen on validation peers, and their scores there"
    return [Table("tuning", title, header, [[line[name] for name in header] for line in lines])]
