"""Recorded games, whatever their source, and the samples that replaying them gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from environment import UserError
from environment.common.arrays import Array
from environment.overcooked_ai import OvercookedAI
from environment.overcooked_ai.clone import clone_inputs
from environment.overcooked_ai.layout import Layout
from environment.overcooked_ai.observations import FEATURES


@dataclass(frozen=True)
class RecordedGame:
    """One game of OvercookedAI. The rules hold no chance, so the actions determine it."""

    name: str
    layout: Layout
    lighting: str
    starts: tuple[tuple[int, int], ...]
    """Each cook's (x, y), on the floor. They face up with empty hands, in an empty kitchen."""
    actions: Array
    """[steps, 2]."""
    soups: Array
    """[steps]: the deliveries, by which a replay is checked."""
    people: tuple[int, ...] = (0, 1)
    """The cooks whom people played, and from whom a clone learns."""

    def __post_init__(self) -> None:
        """Compiled rules do not check bounds."""
        rows = enumerate(self.layout.rows)
        floor = {(x, y) for y, row in rows for x, tile in enumerate(row) if tile in ".12"}
        if len(self.starts) != 2 or len(floor & set(self.starts)) != 2:
            raise UserError(f"{self.name} does not start with two cooks on the floor.")
        if self.actions.shape != (len(self.soups), 2) or not np.isin(self.actions, range(6)).all():
            raise UserError(f"{self.name} needs two actions from 0 to 5 for each step.")


def replay(games: Sequence[RecordedGame]) -> Iterator[tuple[OvercookedAI, Array, int]]:
    """Play games of one layout and lighting side by side, each in a row. Before each step this
    gives the game, the rows that have that step, and its number."""
    options = {"layout": games[0].layout, "lighting": games[0].lighting}
    played = OvercookedAI(OvercookedAI.Settings.read(options), len(games), 0)
    played.reset(np.arange(len(games)))
    played.state.cell[:] = np.array([game.starts for game in games]) @ (played.kitchen.height, 1)
    lengths = np.array([len(game.actions) for game in games])
    for step in range(lengths.max()):
        rows = np.flatnonzero(lengths > step)
        yield played, rows, step
        playing = [games[row] for row in rows.tolist()]
        outcome = played.step(rows, list(np.array([game.actions[step] for game in playing]).T))
        for game, soups in zip(playing, outcome.signals["delivery"].sum(1), strict=True):
            if soups != game.soups[step]:
                raise UserError(f"{game.name} does not follow the rules at step {step}.")


def samples(games: Sequence[RecordedGame]) -> tuple[Array, Array]:
    """What the people saw [samples, FEATURES] and did [samples], game after game."""
    seen = [np.empty((len(game.actions), 2, FEATURES), np.float32) for game in games]
    for played, rows, step in replay(games):
        both = [clone_inputs(played, rows, seat) for seat in range(2)]
        for row, obs in zip(rows, np.stack(both, 1), strict=True):
            seen[row][step] = obs
    theirs = [obs[:, game.people] for game, obs in zip(games, seen, strict=True)]
    inputs = np.concatenate([obs.reshape(-1, FEATURES) for obs in theirs])
    return inputs, np.concatenate([game.actions[:, game.people].ravel() for game in games])
