"""A study's results, read back from its folder alone."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.errors import cannot
from experiments.comparison.findings import Findings, ScoredRun
from experiments.comparison.standings import marked, mean_of
from experiments.jobs.job import SCORES
from experiments.records import read_record

_AGAIN = "Run the study's command again to renew its tables."


def read_findings(folder: Path, every_point: bool = False) -> Findings:
    """Each recipe is shown at the grid point that validation chose, unless `every_point`."""
    if not (file := folder / "results.csv").is_file():
        raise UserError(f"{folder} holds no study that has ended: it has no results.csv.")
    try:
        rows = [row for row in read_table(file) if row["status"] == "finished"]
        return Findings([_scored_run(row, folder, every_point) for row in rows])
    except UserError:
        raise
    except (KeyError, ValueError, csv.Error):
        raise UserError(f"{file} is not as the study wrote it. {_AGAIN}") from None


def read_table(file: Path) -> list[dict[str, str]]:
    """Undoes `write_table`, which puts an apostrophe before text that starts like a formula."""

    def as_given(cell: str) -> str:
        is_guarded = cell[:1] == "'" and cell[1:].lstrip().startswith(("=", "+", "-", "@"))
        return cell[1:] if is_guarded else cell

    with cannot("read", file):
        text = file.read_bytes().decode("utf-8-sig", errors="replace")
    header, *lines = [*csv.reader(io.StringIO(text, newline=""))] or [[]]
    return [dict(zip(header, map(as_given, line), strict=True)) for line in lines if line]


def _scored_run(row: Mapping[str, str], folder: Path, every_point: bool) -> ScoredRun:
    run = folder / row["run"]
    scores = read_record(run / SCORES)
    if not scores or not _agrees(scores, row):
        raise UserError(f"{run / SCORES} is missing, or is not what results.csv lists. {_AGAIN}")
    # Folders of earlier releases have no method column, only the grid's, between these two.
    grid = [*row][[*row].index("seed") + 1 : [*row].index("return")]
    name = row.get("method") or " ".join([row["recipe"], *(f"{key}={row[key]}" for key in grid)])
    method = shown_as = marked(name, scores)
    chosen = "" if every_point else row.get("chosen", "").lower()
    if chosen == "true" and "game" in row:
        shown_as = marked(row["recipe"], scores)  # Its point may differ from game to game.
    game = row.get("game") or scores["env_name"]
    return ScoredRun(
        game, method, int(row["seed"]), run, scores, None if chosen == "false" else shown_as
    )


def _agrees(scores: Mapping[str, Any], row: Mapping[str, str]) -> bool:
    """As far as a spreadsheet that saved the table has kept its digits."""
    mean, listed = mean_of(scores, "return") or 0.0, float(row["return"] or 0)
    is_close = abs(mean - listed) <= 1e-6 * max(abs(mean), 1)
    return is_close and str(scores.get("step", "")) == row.get("step", "")
