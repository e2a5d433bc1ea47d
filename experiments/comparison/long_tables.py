"""A study's findings as CSV files with one observation in each row, for the user's own analysis."""

from pathlib import Path
from typing import Any

from evaluation.export import write_table
from evaluation.results import HEADLINES
from experiments.comparison.findings import ALL_GAMES, Findings, held_out
from experiments.comparison.standings import mean_of

_WHOSE = ("game", "method", "seed", "peer", "peer_name")


def write_episodes(findings: Findings, path: Path) -> None:
    """Seed × peer × episode: the mean over the periods that were played."""
    measures = _measures(findings)
    lines: list[list[Any]] = [[*_WHOSE, "episode", *measures]]
    for run in findings.runs:
        for peer, scores in run.peers.items():
            tables = scores["by_episode"]
            for at in range(len(tables["return"])):
                means = (tables[name][at] if name in tables else None for name in measures)
                lines.append([run.game, run.method, run.seed, *peer, at + 1, *means])
    write_table(lines, path)


def write_peers(findings: Findings, path: Path) -> None:
    """Seed × peer, with the normalised return and the ends of its scale."""
    measures = _measures(findings)
    lines: list[list[Any]] = [[*_WHOSE, *measures, "random", "best", "normalised_return"]]
    for run in findings.runs:
        scale, normalised = findings.scales[run.game], {}
        if held_out([run]):
            normalised = dict(zip(scale.best, scale.normalised(run).tolist(), strict=True))
        for peer, scores in run.peers.items():
            line = [run.game, run.method, run.seed, *peer, *(mean_of(scores, m) for m in measures)]
            ends = (scale.random, scale.best, normalised)
            lines.append(line + [each[peer] if peer in normalised else None for each in ends])
    write_table(lines, path)


def write_aggregates(findings: Findings, path: Path) -> None:
    """An empty `game` stands for all of them."""
    lines: list[list[Any]] = [["game", "method", "runs", "statistic", "value", "low", "high"]]
    for game, methods in findings.aggregates.items():
        for method, estimates in methods.items():
            is_whole = game == ALL_GAMES
            strata = (
                findings.everywhere[method] if is_whole else [findings.normalised[game][method]]
            )
            runs = [len(each) for each in strata]
            for statistic, each in estimates.items():
                ends = (each.low, each.high) if min(runs) > 1 else (None, None)
                lines.append([game, method, sum(runs), statistic, each.mean, *ends])
    write_table(lines, path)


def _measures(findings: Findings) -> list[str]:
    return [name for name in HEADLINES if any(run.scores.get(name) for run in findings.runs)]
