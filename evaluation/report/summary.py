"""The report's table: each run above its emptied self, then the references that met its peers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.report.runs import ReportedRun
from evaluation.report.scores import MEASURES, SHARES, PlayerScores
from evaluation.results import EMPTIED, Estimate
from evaluation.text import counted
from evaluation.verdict import sentence

Cell = tuple[str, str]
"""A mean and its interval."""


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    run: ReportedRun | None = None
    """None for a reference player."""
    is_emptied: bool = False
    """Whether it is `run`'s agent with its history emptied at each episode."""


@dataclass(frozen=True)
class Group:
    """Players who were scored under the same conditions."""

    conditions: str
    rows: list[Row]
    verdicts: list[tuple[ReportedRun, str]]
    """Whether history helps, for each run that was tested without it."""


@dataclass(frozen=True)
class Summary:
    columns: list[str]
    groups: list[Group]


def summarise(runs: Sequence[ReportedRun]) -> Summary:
    # A mean of running totals says nothing that the mean return does not.
    measures = [
        name
        for name in MEASURES
        if name != "cumulative_return" and any(name in run.scores.estimates for run in runs)
    ]
    ends = {"first": 0, "last": -1} if any(run.scores.episodes > 1 for run in runs) else {}
    columns = [MEASURES[name] for name in measures]
    columns[1:1] = [f"{columns[0]}, {end} episode" for end in ends]

    def cells(player: PlayerScores) -> list[Cell]:
        row = [cell(player.estimates.get(name), name) for name in measures]
        at_ends = (player.per_episode[at].estimates.get(measures[0]) for at in ends.values())
        row[1:1] = [cell(estimate, measures[0]) for estimate in at_ends]
        return row

    groups = []
    for conditions in dict.fromkeys(run.conditions for run in runs):
        alike = [run for run in runs if run.conditions == conditions]
        rows, verdicts = [], []
        for run in alike:
            rows.append(Row(run.name, cells(run.scores), run))
            if emptied := run.scores.history_emptied:
                rows.append(Row(EMPTIED, cells(emptied), run, is_emptied=True))
            if emptied and emptied.difference:
                measure = run.scores.headline
                text = sentence(emptied.verdict, emptied.difference, measure, measure in SHARES)
                verdicts.append((run, text.replace("-", "−")))
        rows += [Row(name, cells(each)) for name, each in alike[0].scores.references.items()]
        groups.append(Group(_describe(alike), rows, verdicts))
    return Summary(columns, groups)


def cell(estimate: Estimate | None, measure: str) -> Cell:
    """With as many decimals as the interval needs."""
    if estimate is None:
        return "–", ""
    size = estimate.high - estimate.low or abs(estimate.mean) / 10 or 1
    decimals = min(max(1 - math.floor(math.log10(size)), 0), 3)
    form = "z.1%" if measure in SHARES else f"z,.{decimals}f"
    mean, low, high = (
        format(value, form).replace("-", "−")
        for value in (estimate.mean, estimate.low, estimate.high)
    )
    return mean, f"{low} to {high}" if low != high else ""


def _describe(runs: Sequence[ReportedRun]) -> str:
    scores, pool = runs[0].scores, runs[0].pool
    repeats = sorted({run.scores.repeats for run in runs})
    periods = " or ".join(f"{count:,}" for count in repeats) + f" period{'s' * (repeats != [1])}"
    played = f"{periods} of {counted(scores.episodes, 'episode')}"
    if not pool[0].peers:
        return played
    kind = {"eval": "evaluation", "train": "training"}.get(scores.pool, scores.pool)
    peers = f"each of {len(pool):,} {kind} peer sets" if len(pool) > 1 else f"one {kind} peer set"
    return f"{played} against {peers}"
