"""Run the studies in benchmarks/studies, and write their tables into docs/results.md.

`python -m benchmarks.comparison [STUDY...]` keeps the runs that are finished.
"""

import argparse
import csv
import json
import re
import statistics
from pathlib import Path
from typing import Any

from experiments.__main__ import main as experiments

STUDIES, PAGE = Path(__file__).with_name("studies"), Path(__file__).parents[1] / "docs/results.md"
SHOWN = {"overcooked": ("success", 3), "kuhn": ("expected_return", 4), "mpe": ("return", 2)}
"""Each study's measure, and its digits."""


def table(folder: Path, measure: str, digits: int) -> str:
    """A finished study: each method's seeds, their mean, and its first and last episode."""
    runs: dict[str, dict[str, Any]] = {}
    for row in _rows(folder / "results.csv"):
        scores = json.loads((folder / row["run"] / "evaluation.json").read_text(encoding="utf-8"))
        runs.setdefault(row["recipe"], {})[row["seed"]] = scores
    means = {
        row["method"]: [float(row[name]) for name in ("value", "low", "high")]
        for row in _rows(folder / "summary.csv")
        if (row["measure"], row["statistic"]) == (measure, "mean")
    }

    def shown(value: float) -> str:
        return f"{value:.{digits}f}".replace("-", "−")

    seeds = [f"Seed {seed}" for seed in next(iter(runs.values()))]
    lines = [["Method", *seeds, "Mean", "First episode", "Last episode"]]
    lines.append(["---"] * len(lines[0]))
    for method, by_seed in runs.items():
        each = [shown(scores[measure]["mean"]) for scores in by_seed.values()]
        ends = [
            statistics.mean(run["per_episode"][at][measure]["mean"] for run in by_seed.values())
            for at in (0, -1)
        ]
        mean = "**{}** [{}, {}]".format(*map(shown, means[method]))
        lines.append([f"`{method}`", *each, mean, *map(shown, ends)])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def with_table(page: str, study: str, new: str) -> str:
    """Replace the table under the study's mark."""
    mark = f"<!-- python -m benchmarks.comparison {study} -->\n"
    before, after = page.split(mark)
    return before + mark + new + re.sub(r"\A(\|.*\n)*", "", after)


def _rows(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(SHOWN))
    parser.add_argument("--run-dir", type=Path, default=Path("runs/comparison"))
    asked = parser.parse_args()
    if unknown := set(asked.studies) - set(SHOWN):
        parser.error(f"there is no study {min(unknown)}: choose from {', '.join(SHOWN)}")
    for study in asked.studies or SHOWN:
        file, folder = STUDIES / f"{study}.yaml", asked.run_dir / study
        if status := experiments(["study", str(file), "--run-dir", str(folder)]):
            raise SystemExit(status)
        page = with_table(PAGE.read_text(encoding="utf-8"), study, table(folder, *SHOWN[study]))
        PAGE.write_text(page, encoding="utf-8")
