"""A result as text for the terminal."""

import math
from collections.abc import Sequence

import numpy as np

from evaluation.results import PRIVILEGED, Estimate, Result
from evaluation.text import aligned, counted, with_notes
from evaluation.verdict import sentence

MOST_EPISODE_LINES = 10
POOL_TITLES = {"eval": "held-out", "validation": "validation", "train": "training"}
_SIDE_BY_SIDE = ("return", "success", "expected_return", "exploitability")
_TITLES = {"cumulative_return": "return of a period", "accuracy": "identification"}


def summarise(result: Result, by_peer: bool = True) -> str:
    """Tables of means with their 95% intervals: by episode, by peer, and beside the references."""
    mark = f" ({PRIVILEGED})" if result.is_privileged else ""
    peers = counted(len(result.peers), f"{POOL_TITLES[result.pool]} peer set")
    against = "" if list(result.peers.values()) == ["alone"] else f" against each of {peers}"
    heading = (
        f"{result.env_name} at step {result.step:,}{mark}: {counted(result.repeats, 'period')} "
        f"of {counted(result.episodes, 'episode')}{against}."
    )
    scores = {name: score for name, score in result.scores.items() if name != "cumulative_return"}
    tables = []
    if result.episodes > 1:
        lines = [
            (str(at + 1), {name: score.per_episode[at] for name, score in scores.items()})
            for at in _episodes_to_show(result)
        ]
        tables.append(_table("episode", lines, result))
    if by_peer and len(result.peers) > 1:
        lines = [
            (f"{peer} {title}", {name: score.per_peer[at] for name, score in scores.items()})
            for at, (peer, title) in enumerate(result.peers.items())
        ]
        tables.append(_table("peer set", lines, result))
    shown = [name for name in _SIDE_BY_SIDE if name in scores]
    lines = [
        (player, {name: own[name].overall for name in shown if name in own})
        for player, own in result.players()
    ]
    tables.append(_table("overall", lines, result))
    if len(tables) == 1 and (others := [name for name in scores if name not in shown]):
        lines = [(_title(name), {"agent": scores[name].overall}) for name in others]
        tables.append(_table("measure", lines, result))
    paragraphs = [heading, *tables]
    if (emptied := result.history_emptied) and not math.isnan(emptied.difference.mean):
        paragraphs.append(sentence(emptied.verdict, emptied.difference, result.headline))
    return with_notes(paragraphs, result.notes)


def _episodes_to_show(result: Result) -> Sequence[int]:
    if result.episodes <= 2 * MOST_EPISODE_LINES:
        return range(result.episodes)
    if result.settings.switches:
        spread = np.linspace(1, result.episodes, 2 * MOST_EPISODE_LINES)
    else:
        # Adaptation is fastest at the start.
        spread = np.geomspace(1, result.episodes, MOST_EPISODE_LINES)
    return [int(number) - 1 for number in np.unique(spread.round())]


def _table(title: str, lines: list[tuple[str, dict[str, Estimate]]], result: Result) -> str:
    names = sorted(lines[0][1], key=lambda name: name != result.headline)
    cells = [[label, *(_cell(found.get(name)) for name in names)] for label, found in lines]
    return aligned([[title, *map(_title, names)], *cells])


def _title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))


def _cell(estimate: Estimate | None) -> str:
    if estimate is None or math.isnan(estimate.mean):
        return " -"
    digits = 3 if abs(estimate.mean) < 10 else 1
    low, high = (f"{end:z.{digits}f}" for end in (estimate.low, estimate.high))
    return f"{estimate.mean: z.{digits}f}" + ("" if low == high else f" [{low}, {high}]")
