"""Measuring each start's minimum time and peak instability, with the fastest policy."""

from collections.abc import Iterator
from itertools import count
from typing import Self

import numpy as np
import pydantic
from tqdm import tqdm

from environment import Settings, Task, UserError
from environment.common.arrays import Array, child_seed
from environment.common.settings import Count, Repeats, Whole
from environment.time_aware import Bounds
from environment.time_aware.bounds import Restartable, restartable_game
from evaluation.time_aware.trial import Trial, open_trial
from learning.model.policy import LatentPolicy

BINS = 10
MOST_TRIES_FOR_A_START = 20
_DIGITS = 4

Measured = tuple[Array, Array, Array]
"""For some starts that were solved: [T, P], the first observation, and the start itself."""


class BoundsSettings(Settings):
    """Bounds"""

    bounds_starts: Repeats = 10_000
    """The starts to measure."""
    bounds_kept: Count = pydantic.Field(1000, le=10_000)
    """The most that the table keeps, spread evenly over the minimum times."""
    bounds_repeats: Repeats = 10
    """A start is repeated until it has this many successes, or dropped after as many failures.
    A task that cannot repeat a start plays each once, and refuses this."""
    bounds_entries: tuple[Whole, ...] = ()
    """The entries of the flattened observation, counted from 0, that tell starts apart, such as
    object positions and joint angles; by default all."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.bounds_entries)) < len(self.bounds_entries):
            raise ValueError("--bounds-entries names an entry twice.")
        return self


def measure_bounds(
    task: Task, policy: LatentPolicy, settings: BoundsSettings, rows: int, seed: int
) -> Bounds:
    """`task` is in the time mode `fastest`."""
    wanted, parts, solved, tried = settings.bounds_starts, [], 0, 0
    with tqdm(total=wanted, unit=" starts", disable=None, leave=False) as bar:
        for played, part in _measurements(task, policy, settings, rows, seed):
            parts.append(part)
            solved, tried = solved + len(part[0]), tried + played
            bar.update(len(part[0]))
            if solved >= wanted:
                break
            if tried >= MOST_TRIES_FOR_A_START * (solved + 10):
                raise UserError(
                    f"The fastest policy solved {solved:,} of {tried:,} starts, too few to measure "
                    "bounds. Give the first two stages more --stage-steps, in a new --run-dir."
                )
    measured, first_obs, starts = (np.vstack(each)[:wanted] for each in zip(*parts, strict=True))
    kept = spread_evenly(measured[:, 0], settings.bounds_kept)
    entries = list(settings.bounds_entries or range(first_obs.shape[1]))
    return Bounds.read(
        {
            "seconds": measured[kept, 0].round(_DIGITS + 2).tolist(),
            "peaks": measured[kept, 1].round(_DIGITS).tolist(),
            "entries": entries,
            "first_obs": first_obs[kept][:, entries].astype(float).round(_DIGITS).tolist(),
            "starts": starts[kept].tolist() if starts.size else [],
        }
    )


def spread_evenly(seconds: Array, most: int) -> Array:
    """The indices that are taken, in turn, from bins of equal width."""
    bins = np.digitize(seconds, np.linspace(seconds.min(), seconds.max(), BINS + 1)[1:-1])
    turn = np.zeros(len(seconds), int)
    for number in range(BINS):
        turn[bins == number] = np.arange((bins == number).sum())
    return np.lexsort((bins, turn))[:most]


def _measurements(
    task: Task, policy: LatentPolicy, settings: BoundsSettings, rows: int, seed: int
) -> Iterator[tuple[int, Measured]]:
    """Without end: the number of starts that were tried, and those of them that were solved."""
    for batch in count():
        with open_trial(task, policy, rows, child_seed(seed, batch)) as trial:
            if game := restartable_game(trial.env):
                yield rows, _repeat_starts(trial, game, settings.bounds_repeats)
            else:
                rounds = -(-settings.bounds_starts // rows)
                yield rounds * rows, _play_starts_once(trial, rounds)


def _repeat_starts(trial: Trial, game: Restartable, repeats: int) -> Measured:
    rows = trial.env.num_rows
    starts, first_obs = game.starts(np.arange(rows)), trial.first_obs.cpu().numpy()
    totals, (wins, losses) = np.zeros((rows, 2)), np.zeros((2, rows), int)
    while (is_open := np.maximum(wins, losses) < repeats).any():
        ended, episodes = trial.step()
        if len(ended):
            game.restart(ended, starts[ended])
            won = (episodes["success"] > 0) & is_open[ended]
            wins[ended] += won
            losses[ended] += ~won & is_open[ended]
            totals[ended] += won[:, None] * _time_and_peak(episodes)
    solved = wins == repeats
    return totals[solved] / repeats, first_obs[solved], starts[solved]


def _play_starts_once(trial: Trial, rounds: int) -> Measured:
    """Every row plays as many, and they are not listed as they end: either would favour the
    quick ones."""
    rows, played = trial.env.num_rows, np.zeros(trial.env.num_rows, int)
    won, measured = np.zeros((rounds, rows), bool), np.zeros((rounds, rows, 2))
    first_obs = np.zeros((rounds, *trial.first_obs.shape), np.float32)
    while played.min() < rounds:
        ended, episodes = trial.step()
        counts = played[ended] < rounds
        index = played[ended[counts]], ended[counts]
        won[index], measured[index] = episodes["success"][counts], _time_and_peak(episodes)[counts]
        first_obs[index] = trial.first_obs[ended[counts]].cpu().numpy()
        played[ended] += 1
    return measured[won], first_obs[won], first_obs[won][:, :0]


def _time_and_peak(episodes: dict[str, Array]) -> Array:
    return np.column_stack([episodes["duration"], episodes["peak_instability"]])
