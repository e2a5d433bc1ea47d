"""Methods side by side, with intervals over their runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations, product
from pathlib import Path
from typing import Any

from evaluation.export import write_table
from evaluation.report import scores
from evaluation.report.summary import Cell, cell
from evaluation.results import PRIVILEGED, Estimate
from evaluation.statistics import (
    Strata,
    interquartile_mean,
    mean_over_runs,
    probability_of_improvement,
)
from evaluation.text import aligned, counted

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
class Pairs:
    """Every run of one method beside every run of another, under the same conditions."""

    won: int
    tied: int
    total: int

    @classmethod
    def of(cls, strata: Strata, rival: Strata) -> "Pairs":
        pairs = [pair for both in zip(strata, rival, strict=True) for pair in product(*both)]
        return cls(sum(a > b for a, b in pairs), sum(a == b for a, b in pairs), len(pairs))

    def __str__(self) -> str:
        return f"{self.won:,} of {counted(self.total, 'pair')}"


@dataclass(frozen=True)
class Comparison:
    measure: str
    scope: str
    """What the methods are, where a report compares them in several ways."""
    standings: list[Standing]
    """The highest mean first, unless an order was given."""
    probabilities: dict[tuple[str, str], Estimate]
    """That the first method beats the second, among the `rivals`."""
    pairs: dict[tuple[str, str], Pairs]
    """What each of those is estimated from."""

    @classmethod
    def of(
        cls, measure: str, methods: Mapping[str, Strata], scope: str = "", order: Sequence[str] = ()
    ) -> "Comparison":
        """`order`, if given, names all the methods."""
        standings = [
            Standing(
                name,
                [score for stratum in strata for score in stratum],
                mean_over_runs(strata),
                interquartile_mean(strata),
            )
            for name, strata in methods.items()
        ]
        places = {name: place for place, name in enumerate(order)}
        standings.sort(key=lambda each: places[each.method] if order else -each.mean.mean)
        made = cls(measure, scope, standings, {}, {})
        for one, other in permutations(made.rivals, 2):
            made.pairs[one, other] = Pairs.of(methods[one], methods[other])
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

    @property
    def has_few_runs(self) -> bool:
        """Whether any rival has too few runs for a probability to be shown."""
        return any(len(each.scores) < ENOUGH_RUNS for each in self.standings[:MOST_RIVALS])

    def head_to_head(self, method: str, rival: str) -> Cell:
        """From few runs a percentage would claim too much, so the pairs are only counted."""
        if not (pairs := self.pairs.get((method, rival))):
            return "–", ""
        if self.has_few_runs:
            return str(pairs), f"{pairs.tied:,} tied" * bool(pairs.tied)
        probability, interval = cell(self.probabilities[method, rival], "success")
        return probability, "; ".join(filter(None, (interval, str(pairs))))

    def __str__(self) -> str:
        best = self.standings[0].method
        lines = [[self.title, "runs", "mean", "interquartile mean", "beaten by the first"]]
        for each in self.standings:
            cells = [cell(mean, self.measure) for mean in (each.mean, each.interquartile_mean)]
            cells.append(self.head_to_head(best, each.method))
            lines.append([each.method, str(len(each.scores)), *map(_as_text, cells)])
        return aligned(lines)


def mean_of(entry: Mapping[str, Any], measure: str) -> float | None:
    """From an object of evaluation.json, which may lack the measure."""
    return float(entry[measure]["mean"]) if entry.get(measure) else None


def means_to_rank(scores: Mapping[str, Any]) -> dict[str, float]:
    """From evaluation.json: `return`, which is the exact one where known, and any `success`."""
    reward = "expected_return" if scores.get("expected_return") else "return"
    means = {"return": mean_of(scores, reward), "success": mean_of(scores, "success")}
    return {name: mean for name, mean in means.items() if mean is not None}


def marked(name: str, result: Mapping[str, Any], pool: str = "eval") -> str:
    """A method's name, with whatever makes its scores unlike the others'."""
    marks = [PRIVILEGED] * result["privileged_history"]
    marks += ["training peers"] * (result["pool"] != pool)
    return f"{name} ({', '.join(marks)})" if marks else name


def few_runs_note(comparisons: Sequence[Comparison]) -> list[str]:
    fewest = min((len(s.scores) for c in comparisons for s in c.standings), default=ENOUGH_RUNS)
    if fewest == 1:
        return [
            "A method with one run has no interval, and its score leaves out the spread between "
            "seeds: give more seeds."
        ]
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


def _as_text(figures: Cell) -> str:
    mean, interval = figures
    return (f"{mean} ({interval})" if interval else mean).replace("−", "-").replace("–", "-")
