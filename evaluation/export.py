"""A result as JSON, CSV and arrays, and where a file can be written."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from environment import UserError
from environment.common.paths import user_path
from evaluation.results import Result, Score
from learning.files.checkpoint import write_atomically

_COLUMNS = "run,env_name,pool,player,peer,peer_name,episode,measure,mean,low,high"


def destination(flag: str, file: str | Path, *suffixes: str) -> Path:
    """Refuse a file that cannot be written, so that a long test is not played in vain."""
    path = user_path(file)
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise UserError(f"{flag}: cannot write {path}: {cause}.")
    if path.exists() and not path.is_file():
        raise UserError(f"{flag}: {path} is not a plain file.")
    if path.suffix.lower() not in suffixes:
        raise UserError(f"{flag} must end in {' or '.join(suffixes)}, not {path.name!r}.")
    return path


def to_json(result: Result) -> str:
    return json.dumps(result.to_dict(), allow_nan=False)


def write_json(result: Result, path: Path) -> None:
    write_atomically(path, f"{to_json(result)}\n".encode())


def write_csv(result: Result, path: Path, run_name: str) -> None:
    """One line for each mean. An empty `peer` or `episode` stands for all of them."""
    lines: list[Iterable[Any]] = [_COLUMNS.split(",")]
    for player, scores in result.players():
        for measure, score in scores.items():
            for peer, episode, numbers in _entries(result, score):
                if not math.isnan(numbers[0]):
                    whose = (run_name, result.env_name, result.pool, player)
                    lines.append((*whose, peer, result.peers.get(peer), episode, measure, *numbers))
    write_table(lines, path)


def write_table(lines: Iterable[Iterable[Any]], path: Path) -> None:
    """A CSV file in which text stays text."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, line) for line in lines)
    write_atomically(path, text.getvalue().encode(errors="replace"))


def write_latents(result: Result, path: Path) -> None:
    if result.latents is None:
        raise UserError("--latents: none were kept.")
    content = io.BytesIO()
    names = [result.peers.get(peer, "") for peer in range(max(result.peers) + 1)]
    np.savez(content, z=result.latents.z, peer=result.latents.peer, peer_names=np.array(names))
    write_atomically(path, content.getvalue())


def _entries(result: Result, score: Score) -> Iterator[tuple[Any, int | None, tuple[Any, ...]]]:
    yield None, None, (score.overall.mean, score.overall.low, score.overall.high)
    for episode, each in enumerate(score.per_episode, 1):
        yield None, episode, (each.mean, each.low, each.high)
    for peer, each, means in zip(result.peers, score.per_peer, score.table, strict=True):
        yield peer, None, (each.mean, each.low, each.high)
        for episode, mean in enumerate(means.tolist(), 1):
            yield peer, episode, (mean, None, None)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, even in quotes."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
