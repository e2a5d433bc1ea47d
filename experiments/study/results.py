"""What a study found: its tables and its report."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from environment import GameSettings
from evaluation.export import write_table
from evaluation.text import with_notes
from experiments.comparison.page import write_comparison
from experiments.comparison.standings import (
    COMPARED,
    Comparison,
    few_runs_note,
    marked,
    mean_of,
    write_summary,
)
from experiments.study.plan import StudyRun

_MEASURES, _OWN_MEASURES = ("return", "success", "expected_return"), ("return", "success")

Finished = Sequence[tuple[StudyRun, dict[str, Any]]]


def conclude_study(runs: Sequence[StudyRun], failures: Mapping[Path, str], folder: Path) -> str:
    """Write the tables and the report. Gives the summary for the terminal."""
    finished = [(run, run.job.scores()) for run in runs if run.job.folder not in failures]
    _write_results(runs, failures, folder)
    comparisons = _compare(finished)
    write_summary(comparisons, folder / "summary.csv")
    notes = few_runs_note(comparisons)
    for method, scores in {run.method.name: scores for run, scores in finished}.items():
        notes += [" ".join([f"{method}:", *scores["notes"]])] * bool(scores["notes"])
    if len({_conditions(run, scores) for run, scores in finished}) > 1:
        notes.append(
            "The methods differ in their rules, peers or periods, so compare them with care."
        )
    failed = [
        f"{run.job.name} failed, and is left out: {failures[run.job.folder]}"
        for run in runs
        if run.job.folder in failures
    ]
    folders = defaultdict(list)
    for run, scores in finished:
        folders[marked(run.method.name, scores)].append(run.job.folder)
    heading = {
        "kind": "study",
        "game": runs[0].job.settings["env_name"],
        "conditions": "A run's score is its last checkpoint's mean over the evaluation pool.",
    }
    write_comparison(folder / "report.html", heading, comparisons, [*failed, *notes], folders)
    return with_notes([*map(str, comparisons)], notes)


def _conditions(run: StudyRun, scores: Mapping[str, Any]) -> str:
    peers = [peer["name"] for peer in scores.get("per_peer", ())]
    return repr([run.method.config[GameSettings].rules(), peers, scores.get("episodes")])


def _compare(finished: Finished) -> list[Comparison]:
    comparisons = []
    for measure in COMPARED:
        by_method: dict[str, list[float]] = defaultdict(list)
        by_recipe: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run, scores in finished:
            if (score := mean_of(scores, measure)) is not None:
                by_method[marked(run.method.name, scores)].append(score)
                by_recipe[marked(run.method.recipe, scores)][run.method.point_name].append(score)
        if not by_method:
            continue
        comparisons.append(Comparison.of(measure, {k: [runs] for k, runs in by_method.items()}))
        # A point at which some recipe has no run would favour or burden the others.
        points = sorted(set.intersection(*(set(each) for each in by_recipe.values())))
        if len(by_recipe) > 1 and len(points) > 1:
            strata = {name: [each[point] for point in points] for name, each in by_recipe.items()}
            scope = f"each recipe over {len(points)} grid points"
            comparisons.append(Comparison.of(measure, strata, scope))
    return comparisons


def _write_results(runs: Sequence[StudyRun], failures: Mapping[Path, str], folder: Path) -> None:
    rows = []
    for run in runs:
        job, failure = run.job, failures.get(run.job.folder)
        scores = {} if failure else job.scores()
        point = {name: _as_cell(value) for name, value in run.method.point.items()}
        rows.append(
            {"recipe": run.method.recipe, "seed": job.settings["seed"], **point}
            | {measure: mean_of(scores, measure) for measure in _MEASURES}
            | {f"self_play_{m}": scores.get("own_partners", {}).get(m) for m in _OWN_MEASURES}
            | {name: scores.get(name) for name in ("step", "pool", "privileged_history")}
            | {"status": "failed" if failure else "finished", "error": failure}
            | {"run": job.folder.relative_to(folder).as_posix()}
        )
    always = {"return", "error", *runs[0].method.point}
    columns = [c for c in rows[0] if c in always or any(row[c] is not None for row in rows)]
    write_table([columns, *([row[c] for c in columns] for row in rows)], folder / "results.csv")


def _as_cell(value: Any) -> Any:
    return json.dumps(value, default=str) if isinstance(value, list | tuple | dict) else value
