"""What a cross-play found: its table, its heat maps, and its methods side by side."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from environment.common.arrays import Array
from evaluation.export import write_table
from evaluation.summary import POOL_TITLES
from evaluation.text import aligned, with_notes
from experiments.comparison.page import Matrix, write_comparison
from experiments.comparison.standings import (
    COMPARED,
    MEASURES,
    Comparison,
    few_runs_note,
    marked,
    mean_of,
    write_summary,
)
from experiments.cross_play.plan import CrossPlay
from learning.settings import RunSettings

Scores = Mapping[str, Any]


def proximity(score: Array, random: Array, best_response: Array) -> Array:
    """0 is random play and 1 the best response. NaN where that is no better than random."""
    gain = best_response - random
    return np.asarray((score - random) / np.where(gain > 0, gain, np.nan))


def conclude_cross_play(plan: CrossPlay, failures: Mapping[Path, str], folder: Path) -> str:
    """Write the tables and the report. Gives the summary for the terminal."""
    results = [{} if job.folder in failures else job.scores() for job in plan.scorings]
    tables = {measure: _table(results, measure, len(plan.peers)) for measure in COMPARED}
    # Where the exact value is known, the luck of the cards is left out.
    reward = "return" if np.isnan(tables["expected_return"]).all() else "expected_return"
    (ends, is_noise), notes = _ends_of_scale(plan, failures, reward), []
    if plan.best_responses:
        tables["proximity"] = np.where(is_noise, np.nan, proximity(tables[reward], *ends))
        notes = _notes_on_proximity(plan, tables["proximity"], is_noise)
    tables = {measure: table for measure, table in tables.items() if not np.isnan(table).all()}
    _write_cells(plan, results, tables, ends, folder / "cross_play.csv")

    def mark(name: str, result: Scores) -> str:
        return marked(name, result, plan.settings.pool) if result else name

    names = [mark(each.name, result) for each, result in zip(plan.entrants, results, strict=True)]
    matrices = [Matrix(measure, names, plan.peers, table) for measure, table in tables.items()]
    comparisons = []
    for measure, table in tables.items():
        methods: dict[str, list[float]] = defaultdict(list)
        for entrant, result, row in zip(plan.entrants, results, table, strict=True):
            if not np.isnan(row).all():
                methods[mark(entrant.method, result)].append(float(np.nanmean(row)))
        comparisons.append(Comparison.of(measure, {name: [runs] for name, runs in methods.items()}))
    write_summary(comparisons, folder / "summary.csv")
    caveats = {
        each.method: result.get("notes")
        for each, result in zip(plan.entrants, results, strict=True)
    }
    notes = [*few_runs_note(comparisons), *notes]
    notes += [" ".join([f"{method}:", *own]) for method, own in caveats.items() if own]
    failed = [f"{j.name} failed: {failures[j.folder]}" for j in plan.jobs if j.folder in failures]
    job = plan.scorings[0]
    heading = {
        "kind": "cross-play",
        "game": job.settings["env_name"],
        "conditions": f"A run's score is its mean over {len(plan.peers)} "
        f"{POOL_TITLES[plan.settings.pool]} peer sets (periods against each: "
        f"{job.test['repeats']:,}; episodes in a period: {job.test['episodes']:,}).",
    }
    write_comparison(folder / "report.html", heading, comparisons, failed + notes, None, matrices)
    shown = [
        _as_text(each) for each in matrices if each is matrices[0] or each.measure == "proximity"
    ]
    return with_notes([*shown, *map(str, comparisons)], notes)


def _table(results: Sequence[Scores], measure: str, peers: int) -> Array:
    rows = (result.get("per_peer", [{}] * peers) for result in results)
    return np.array([[mean_of(peer, measure) for peer in row] for row in rows], float)


def _ends_of_scale(
    plan: CrossPlay, failures: Mapping[Path, str], measure: str
) -> tuple[Array, Array]:
    """[2, peer sets]: the rewards of random play and of the best response; and where the second's
    interval does not clear the first's."""
    ends, is_noise = np.full((2, len(plan.peers)), np.nan), np.zeros(len(plan.peers), bool)
    for peer, job in enumerate(plan.best_responses):
        if job.folder not in failures:
            scores = job.scores()
            random, best = scores["references"]["random"][measure], scores[measure]
            ends[:, peer] = random["mean"], best["mean"]
            is_noise[peer] = best["low"] <= random["high"]
    return ends, is_noise


def _notes_on_proximity(plan: CrossPlay, table: Array, is_noise: Array) -> list[str]:
    notes = []
    if flat := [plan.peers[peer] for peer in np.flatnonzero(is_noise)]:
        notes.append(
            f"There is no proximity against {', '.join(flat)}: the best response is not clearly "
            "better than random play."
        )
    if (table > 1).any():
        notes.append("A proximity above 1 means that the agent beat the trained best response.")
    return notes


def _write_cells(
    plan: CrossPlay, results: Sequence[Scores], tables: Mapping[str, Array], ends: Array, path: Path
) -> None:
    played = [measure for measure in tables if measure != "proximity"]
    header = ["agent", "method", "seed", "privileged_history", "peer"]
    header += [f"{measure}{end}" for measure in played for end in ("", "_low", "_high")]
    header += ["random", "best_response", "proximity"] * bool(plan.best_responses)
    lines: list[Sequence[Any]] = [header]
    for row, (entrant, result) in enumerate(zip(plan.entrants, results, strict=True)):
        seed = entrant.trained.config[RunSettings].seed
        for peer, entry in enumerate(result.get("per_peer", ())):
            line = [entrant.name, entrant.method, seed, result["privileged_history"], entry["name"]]
            for measure in played:
                line += map((entry.get(measure) or {}).get, ("mean", "low", "high"))
            if plan.best_responses:
                share = tables["proximity"][row, peer] if "proximity" in tables else np.nan
                line += [None if np.isnan(x) else float(x) for x in (*ends[:, peer], share)]
            lines.append(line)
    write_table(lines, path)


def _as_text(matrix: Matrix) -> str:
    """Peer sets go down the page, since their names are long and they are many."""
    lines = [[MEASURES[matrix.measure], *matrix.agents]]
    lines += [
        [peer, *map(matrix.text, row)]
        for peer, row in zip(matrix.peers, matrix.values.T, strict=True)
    ]
    return aligned(lines)
