"""The tables that a study's findings come to."""

import math
from collections.abc import Sequence

import numpy as np

from evaluation.results import Estimate
from experiments.comparison.aggregates import AGGREGATES, mean_curve
from experiments.comparison.findings import ALL_GAMES, Findings, by_episode
from experiments.comparison.markup import Number, Table
from experiments.comparison.ranking import mean_over_seeds, ranked
from experiments.comparison.standings import MEASURES, mean_of, means_to_rank
from experiments.jobs.job import folder_name

NO_VALUE = "–"


def aggregate_tables(findings: Findings) -> list[Table]:
    """Normalised returns over all games, and with several games the IQM in each."""
    tables, found = [], findings.aggregates
    rows: list[list[str | Number]]
    if overall := found[ALL_GAMES]:
        rows = [
            [
                name,
                Number(str(sum(map(len, findings.everywhere[name])))),
                *(_number(each, 2, _has_spread(findings, name)) for each in estimates.values()),
            ]
            for name, estimates in overall.items()
        ]
        header = ["Method", "Runs", *AGGREGATES.values()]
        tables.append(Table("aggregates", "Normalised return, over runs and peers", header, rows))
    if games := [game for game in found if game != ALL_GAMES]:
        methods = dict.fromkeys(name for each in found.values() for name in each)
        rows = [[name, *(_iqm(findings, game, name) for game in games)] for name in methods]
        title = "IQM of the normalised return in each game"
        tables.append(Table("games", title, ["Method", *games], rows))
    return tables


def score_table(findings: Findings, game: str) -> Table:
    """Each method's mean over its seeds in the game's own units, and how it adapts."""
    methods, headline = findings.shown[game], findings.headline(game)
    reward = (
        "expected_return"
        if all(r.scores.get("expected_return") for r in findings.games[game])
        else "return"
    )
    means = {
        name: mean_over_seeds([means_to_rank(run.scores) for run in runs])
        for name, runs in methods.items()
    }
    order = ranked(means)
    columns = {
        MEASURES[measure]: [[mean_of(run.scores, measure) for run in methods[n]] for n in order]
        for measure in dict.fromkeys((headline, reward))
    }
    curves = [by_episode(methods[name], headline) for name in order]
    if all(curve.shape[1] > 1 for curve in curves):
        for end, at in (("first", 0), ("last", -1)):
            columns[f"{end.capitalize()} episode"] = [curve[:, at].tolist() for curve in curves]
    cells = zip(*map(_column, columns.values()), strict=True)
    rows: list[list[str | Number]] = [
        [name, Number(str(len(methods[name]))), *own]
        for name, own in zip(order, cells, strict=True)
    ]
    title = f"{game}: the mean over seeds. The episodes show the {MEASURES[headline].lower()}"
    title = title if "Last episode" in columns else f"{game}: the mean over seeds"
    return Table(file_name("scores", findings, game), title, ["Method", "Runs", *columns], rows)


def peer_table(findings: Findings, game: str) -> Table:
    """The ends of each peer's scale, and each method's mean on it."""
    scale, methods = findings.scales[game], findings.normalised[game]
    decimals = decimals_for([*scale.random.values(), *scale.best.values()])
    rows = [
        [peer[1] or NO_VALUE]
        + [Number(f"{end[peer]:z.{decimals}f}") for end in (scale.random, scale.best)]
        + [Number(f"{scores[:, at].mean():z.2f}") for scores in methods.values()]
        for at, peer in enumerate(scale.best)
    ]
    title = f"{game}: normalised return with each peer set, as the mean over seeds"
    header = ["Peer set", "Random return", "Best return", *methods]
    return Table(file_name("peers", findings, game), title, header, rows)


def file_name(kind: str, findings: Findings, game: str) -> str:
    """The game is named only where there are several."""
    return f"{kind}-{folder_name(game)}" if len(findings.games) > 1 else kind


def decimals_for(values: Sequence[float]) -> int:
    """Enough for three digits of the largest."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    return min(max(2 - math.floor(math.log10(largest)), 0), 6)


def _column(methods: Sequence[Sequence[float | None]]) -> list[str | Number]:
    """Means over runs, all with the same number of decimals."""
    means = [Estimate(*mean_curve(np.array(runs, float)[:, None])[:, 0]) for runs in methods]
    decimals = decimals_for([each.mean for each in means])
    return [_number(m, decimals, len(runs) > 1) for m, runs in zip(means, methods, strict=True)]


def _number(estimate: Estimate, decimals: int, has_interval: bool) -> str | Number:
    if math.isnan(estimate.mean):
        return NO_VALUE
    mean, low, high = (f"{x:z.{decimals}f}" for x in (estimate.mean, estimate.low, estimate.high))
    return Number(mean, (low, high) if has_interval else None)


def _iqm(findings: Findings, game: str, method: str) -> str | Number:
    if not (estimates := findings.aggregates[game].get(method)):
        return NO_VALUE
    return _number(estimates["iqm"], 2, len(findings.normalised[game][method]) > 1)


def _has_spread(findings: Findings, method: str) -> bool:
    return all(len(runs) > 1 for runs in findings.everywhere[method])
