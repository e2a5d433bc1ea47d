"""The comparison of docs/comparison.md: `python -m benchmarks.comparison [STUDY...]`.

It runs the studies in benchmarks/studies, keeps their tables in benchmarks/studies/results, and
makes the page's tables from those. Runs that are finished in --run-dir are reused.
"""

import argparse
import re
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import mean

from evaluation.export import write_table
from experiments.__main__ import main as experiments
from experiments.comparison.findings import grouped
from experiments.study.folder import read_table

STUDIES = Path(__file__).with_name("studies")
RESULTS, PAGE = STUDIES / "results", Path(__file__).parents[1] / "docs/comparison.md"
SHOWN = {
    "overcooked": ("success", 3),
    "kuhn": ("expected_return", 4),
    "mpe": ("return", 2),
    "foraging": ("return", 3),
    "ring": ("return", 1),
}
"""Each study's measure, and its digits."""
COPIED = ("results.csv", "summary.csv", "aggregates.csv", "tuning.csv", "peers.csv")


def keep_tables(folder: Path, kept: Path, measure: str) -> None:
    """The table by episode is averaged over the peers, or it would take megabytes."""
    kept.mkdir(parents=True, exist_ok=True)
    for name in COPIED:
        shutil.copyfile(folder / name, kept / name)
    cells = defaultdict(list)
    for row in read_table(folder / "episodes.csv"):
        cells[row["method"], row["seed"], row["episode"]].append(float(row[measure]))
    lines = [[*at, round(mean(scores), 5)] for at, scores in cells.items()]
    write_table([["method", "seed", "episode", measure], *lines], kept / "adaptation.csv")


def table(kept: Path, measure: str, digits: int) -> str:
    """Each method's seeds, their mean, and its first and last episode, with the best on top."""

    def shown(value: str | float) -> str:
        return f"{float(value):z.{digits}f}".replace("-", "−")

    runs = grouped(read_table(kept / "results.csv"), lambda row: row["recipe"])
    episodes = grouped(read_table(kept / "adaptation.csv"), lambda row: row["method"])
    summary = read_table(kept / "summary.csv")
    means = [row for row in summary if (row["measure"], row["statistic"]) == (measure, "mean")]
    lines = []
    for row in sorted(means, key=lambda row: -float(row["value"])):
        method = row["method"]
        by_episode = list(grouped(episodes[method], lambda each: each["episode"]).values())
        ends = [mean(float(each[measure]) for each in by_episode[at]) for at in (0, -1)]
        overall = "**{}** [{}, {}]".format(*(shown(row[end]) for end in ("value", "low", "high")))
        seeds = [shown(run[measure]) for run in runs[method]]
        lines.append([f"`{method}`", *seeds, overall, *map(shown, ends)])
    seeds = [f"Seed {run['seed']}" for run in next(iter(runs.values()))]
    return _markdown(["Method", *seeds, "Mean", "First episode", "Last episode"], lines)


def overview(studies: list[str]) -> str:
    """The IQM of each method's normalised returns, in each study."""
    cells: dict[str, dict[str, str]] = {}
    for study in studies:
        for row in read_table(RESULTS / study / "aggregates.csv"):
            if row["statistic"] == "iqm":
                ends = (float(row[end]) for end in ("value", "low", "high"))
                cell = "{:z.2f} [{:z.2f}, {:z.2f}]".format(*ends).replace("-", "−")
                cells.setdefault(row["method"], {})[study] = cell
    lines = [[f"`{name}`", *(row.get(each, "") for each in studies)] for name, row in cells.items()]
    return _markdown(["Method", *studies], lines)


def with_table(page: str, name: str, new: str) -> str:
    """Replace the table under this mark."""
    mark = f"<!-- python -m benchmarks.comparison: {name} -->\n"
    before, after = page.split(mark)
    return before + mark + new + re.sub(r"\A(\|.*\n)*", "", after)


def renewed_page() -> str:
    page = PAGE.read_text(encoding="utf-8")
    studies = [study for study in SHOWN if (RESULTS / study).is_dir()]
    for study in studies:
        page = with_table(page, study, table(RESULTS / study, *SHOWN[study]))
    return with_table(page, "overview", overview(studies))


def _markdown(header: list[str], lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *lines])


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
        keep_tables(folder, RESULTS / study, SHOWN[study][0])
        PAGE.write_text(renewed_page(), encoding="utf-8")
