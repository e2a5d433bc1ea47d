"""What a study found: its tables and its report."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from environment import GameSettings
from evaluation.export import write_table
from evaluation.text import with_notes
from experiments.comparison.findings import grouped
from experiments.comparison.long_tables import write_aggregates, write_episodes, write_peers
from experiments.comparison.page import write_comparison
from experiments.comparison.ranking import mean_over_seeds, ranked
from experiments.comparison.standings import (
    COMPARED,
    Comparison,
    few_runs_note,
    marked,
    mean_of,
    means_to_rank,
    write_summary,
)
from experiments.comparison.tables import aggregate_tables
from experiments.study.choices import Candidate, Choice, choice_tables, write_choices
from experiments.study.folder import read_findings
from experiments.study.plan import StudyRun, name_of_point
from experiments.study.search import Search

_MEASURES, _OWN_MEASURES = ("return", "success", "expected_return"), ("return", "success")

Finished = Sequence[tuple[StudyRun, dict[str, Any]]]


def conclude_study(
    runs: Sequence[StudyRun],
    failures: Mapping[Path, str],
    folder: Path,
    searches: Sequence[Search] = (),
    notes: Sequence[str] = (),
) -> str:
    """Write the tables and the report. Gives the summary for the terminal."""
    finished = [(run, run.job.scores()) for run in runs if run.job.folder not in failures]
    games = grouped(finished, lambda each: each[0].method.game)
    of_grid = {game: _choose_points(own) for game, own in games.items()}
    chosen = [choice for choices in of_grid.values() for choice in choices]
    _write_results(runs, failures, chosen, folder)
    if choices := [*chosen, *map(Choice.of, searches)]:
        write_choices(choices, folder / "tuning.csv")
    else:
        (folder / "tuning.csv").unlink(missing_ok=True)
    comparisons = [each for game, own in games.items() for each in _compare(own, of_grid[game])]
    write_summary(comparisons, folder / "summary.csv")
    findings = read_findings(folder)
    write_episodes(findings, folder / "episodes.csv")
    write_peers(findings, folder / "peers.csv")
    write_aggregates(findings, folder / "aggregates.csv")
    tables = choice_tables(folder)
    # With one method in one game, it would be measured against itself alone.
    tables += aggregate_tables(findings) if len(findings.runs) > len(_seeds(runs)) else []
    notes = [*notes, *few_runs_note(comparisons), *_notes(games, searches), *findings.notes()]
    failed = [
        f"{run.job.name} failed, and is left out: {failures[run.job.folder]}"
        for run in runs
        if run.job.folder in failures
    ]
    names = (run.method.game or run.job.settings["env_name"] for run in runs)
    heading = {
        "kind": "study",
        "game": ", ".join(dict.fromkeys(names)),
        "conditions": "A run's score is its last checkpoint's mean over the evaluation pool.",
    }
    page = folder / "report.html"
    write_comparison(page, heading, comparisons, [*failed, *notes], findings, (), tables)
    return with_notes([*map(str, comparisons), *map(str, tables)], notes)


def _notes(games: Mapping[str, Finished], searches: Sequence[Search]) -> list[str]:
    notes = []
    for search in searches:
        if failed := [
            each.error for each in search.trials if each.error and search.chosen is not None
        ]:
            notes.append(
                f"{search.name}: {len(failed)} of {len(search.trials)} trials failed, and count "
                f"against its budget. The first: {failed[0]}"
            )
    if any(_validation_order(own) for own in games.values()):
        notes.append(
            "Methods are listed in the order of their validation scores. To pick a point by the "
            "scores shown here would be to tune on the test."
        )
    for game, finished in games.items():
        for method, scores in {run.method.full_name: scores for run, scores in finished}.items():
            notes += [" ".join([f"{method}:", *scores["notes"]])] * bool(scores["notes"])
        if not _are_alike(finished):
            notes.append(
                f"{game}: " * bool(game) + "The methods differ in their rules, peers or periods, "
                "so compare them with care."
            )
    return notes


def _are_alike(finished: Finished) -> bool:
    """Whether the runs took the same test."""

    def conditions(run: StudyRun, scores: Mapping[str, Any]) -> str:
        peers = [peer["name"] for peer in scores.get("per_peer", ())]
        return repr([run.method.config[GameSettings].rules(), peers, scores.get("episodes")])

    return len({conditions(*each) for each in finished}) == 1


def _by_method(finished: Finished) -> dict[str, list[tuple[StudyRun, dict[str, Any]]]]:
    return grouped(finished, lambda each: marked(each[0].method.name, each[1]))


def _validation(finished: Finished) -> dict[str, dict[str, float]]:
    """By method. Empty unless every run has played validation peers, as a grid's do."""
    if not all(run.method.point and "validation" in scores for run, scores in finished):
        return {}
    return {
        name: mean_over_seeds([scores["validation"] for _, scores in own])
        for name, own in _by_method(finished).items()
    }


def _validation_order(finished: Finished) -> list[str]:
    return ranked(_validation(finished))


def _choose_points(finished: Finished) -> list[Choice]:
    """For each recipe of one game whose points took the same test."""
    choices = []
    for recipe, own in grouped(finished, lambda each: each[0].method.recipe).items():
        if (validation := _validation(own)) and _are_alike(own):
            points = {name: runs[0][0].method.point for name, runs in _by_method(own).items()}
            numbers = {name: number for number, name in enumerate(points, 1)}
            order = [Candidate(numbers[n], points[n], validation[n]) for n in ranked(validation)]
            choices.append(Choice(own[0][0].method.game, recipe, order))
    return choices


def _compare(finished: Finished, choices: Sequence[Choice]) -> list[Comparison]:
    """Of the runs of one game."""
    comparisons, game = [], finished[0][0].method.game
    best = {choice.recipe: choice.candidates[0].point for choice in choices}
    at_best = _by_method([x for x in finished if x[0].method.point == best.get(x[0].method.recipe)])
    by_validation = _validation_order(finished)
    means = {
        name: mean_over_seeds([means_to_rank(scores) for _, scores in own])
        for name, own in _by_method(finished).items()
    }

    def scope(text: str = "") -> str:
        return ", ".join(filter(None, (game, text)))

    for measure in COMPARED:
        by_method: dict[str, list[float]] = defaultdict(list)
        by_recipe: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run, scores in finished:
            if (score := mean_of(scores, measure)) is not None:
                by_method[marked(run.method.name, scores)].append(score)
                by_recipe[marked(run.method.recipe, scores)][run.method.point_name].append(score)
        if not by_method:
            continue
        methods = {name: [runs] for name, runs in by_method.items()}
        order = by_validation or (ranked(means) if measure == "success" else [])
        if 1 < len(chosen := {n: methods[n] for n in at_best if n in methods}) < len(methods):
            text = "each recipe at its best point on validation"
            comparisons.append(Comparison.of(measure, chosen, scope(text), order))
        comparisons.append(Comparison.of(measure, methods, scope(), order))
        # A point at which some recipe has no run would favour or burden the others.
        points = sorted(set.intersection(*(set(each) for each in by_recipe.values())))
        if len(by_recipe) > 1 and len(points) > 1:
            strata = {name: [each[point] for point in points] for name, each in by_recipe.items()}
            text = f"each recipe over {len(points)} grid points"
            comparisons.append(Comparison.of(measure, strata, scope(text)))
    return comparisons


def _write_results(
    runs: Sequence[StudyRun], failures: Mapping[Path, str], choices: Sequence[Choice], folder: Path
) -> None:
    best = {(each.game, each.recipe): name_of_point(each.candidates[0].point) for each in choices}
    rows = []
    for run in runs:
        method, job, failure = run.method, run.job, failures.get(run.job.folder)
        scores = {} if failure else job.scores()
        point = {name: _as_cell(value) for name, value in method.point.items()}
        chosen = best.get((method.game, method.recipe))
        rows.append(
            {"game": method.game or None, "recipe": method.recipe, "seed": job.settings["seed"]}
            | point
            | {measure: mean_of(scores, measure) for measure in _MEASURES}
            | {f"self_play_{m}": scores.get("own_partners", {}).get(m) for m in _OWN_MEASURES}
            | {name: scores.get(name) for name in ("step", "pool", "privileged_history")}
            | {"status": "failed" if failure else "finished", "error": failure}
            | {"run": job.folder.relative_to(folder).as_posix()}
            | {"method": method.name if point else None}
            | {f"validation_{m}": scores.get("validation", {}).get(m) for m in _OWN_MEASURES}
            | {"chosen": chosen and chosen == method.point_name}
        )
    always = {"return", "error", *runs[0].method.point}
    columns = [c for c in rows[0] if c in always or any(row[c] is not None for row in rows)]
    write_table([columns, *([row[c] for c in columns] for row in rows)], folder / "results.csv")


def _seeds(runs: Sequence[StudyRun]) -> set[int]:
    return {run.job.settings["seed"] for run in runs}


def _as_cell(value: Any) -> Any:
    return json.dumps(value, default=str) if isinstance(value, list | tuple | dict) else value
