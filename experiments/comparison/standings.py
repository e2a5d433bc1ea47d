"""Methods side by side, with intervals over their runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from evaluation.export import write_table
from evaluation.report import scores
from evaluation.report.summary import cell
from evaluation.results import PRIVILEGED, Estimate
from evaluation.statistics import (
    Strata,
    interquartile_mean,
    mean_over_runs,
    probability_of_improvement,
)
from evaluation.text import aligned

MEASURES = scores.MEASURES | {"proximity": "Best-response proximity"}
COMPARED = ("success", "expected_return", "return", "proximity")
MOST_RIVALS, ENOUGH_RUNS = 12, 10


@dataclass(frozen=True)
class Standing:
    method: str
    scores: list[float]
    mean: Estimate
    interquartile_mean: Estimate


@dataclass(frozen=True)
class Comparison:
    measure: str
    scope: str
    """What the methods are, where a report compares them in several ways."""
    standings: list[Standing]
    """The highest mean first."""
    probabilities: dict[tuple[str, str], Estimate]
    """That the first method beats the second, among the `rivals`."""

    @classmethod
    def of(cls, measure: str, methods: Mapping[str, Strata], scope: str = "") -> "Comparison":
        standings = [
            Standing(
                name,
                [score for stratum in strata for score in stratum],
                mean_over_runs(strata),
                interquartile_mean(strata),
            )
            for name, strata in methods.items()
        ]
        standings.sort(key=lambda each: -each.mean.mean)
        made = cls(measure, scope, standings, {})
        for one, other in combinations(made.rivals, 2):
            probability = made.probabilities[one, other] = probability_of_improvement(
                methods[one], methods[other]
            )
            made.probabilities[other, one] = Estimate(
                1 - probability.mean, 1 - probability.high, 1 - probability.low
            )
        return made

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (MEASURES[self.measure], self.scope)))

    @property
    def rivals(self) -> list[str]:
        return [each.method for each in self.standings[:MOST_RIVALS]]

    def __str__(self) -> str:
        best = self.standings[0].method
        lines = [[self.title, "runs", "mean", "interquartile mean", "beaten by the first"]]
        for each in self.standings:
            means = [shown(mean, self.measure) for mean in (each.mean, each.interquartile_mean)]
            probability = shown(self.probabilities.get((best, each.method)), "success")
            lines.append([each.method, str(len(each.scores)), *means, probability])
        return aligned(lines)


def mean_of(entry: Mapping[str, Any], measure: str) -> float | None:
    """From an object of evaluation.json, which may lack the measure."""
    return float(entry[measure]["mean"]) if entry.get(measure) else None


def marked(name: str, result: Mapping[str, Any], pool: str = "eval") -> str:
    """A method's name, with whatever makes its scores unlike the others'."""
    marks = [PRIVILEGED] * result["privileged_history"]
    marks += ["training peers"] * (result["pool"] != pool)
    return f"{name} ({', '.join(marks)})" if marks else name


def few_runs_note(comparisons: Sequence[Comparison]) -> list[str]:
    fewest = min((len(s.scores) for c in comparisons for s in c.standings), default=ENOUGH_RUNS)
    if fewest == 1:
        return ["A method with one run has no interval: give more seeds."]
    note = f"With as few as {fewest} runs of a method, bootstrap intervals are too narrow."
    return [note] * (fewest < ENOUGH_RUNS)


def write_summary(comparisons: Sequence[Comparison], path: Path) -> None:
    lines: list[Sequence[Any]] = [
        ("measure", "scope", "method", "runs", "statistic", "rival", "value", "low", "high")
    ]
    for comparison in comparisons:
        for each in comparison.standings:
            found = [("mean", "", each.mean), ("interquartile_mean", "", each.interquartile_mean)]
            found += [
                ("chance_of_beating", rival, probability)
                for (method, rival), probability in comparison.probabilities.items()
                if method == each.method
            ]
            whose = (comparison.measure, comparison.scope, each.method, len(each.scores))
            for statistic, rival, estimate in found:
                ends = (estimate.low, estimate.high) if len(each.scores) > 1 else (None, None)
                lines.append((*whose, statistic, rival, estimate.mean, *ends))
    write_table(lines, path)


def shown(estimate: Estimate | None, measure: str) -> str:
    mean, interval = cell(estimate, measure)
    return (f"{mean} ({interval})" if interval else mean).replace("−", "-").replace("–", "-")
