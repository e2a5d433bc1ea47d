"""Playing one block of periods, each in a row of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from environment import Game, Observation, Outcome, Step
from environment.common.arrays import Array, Rows
from environment.vector.game_env import GameEnv
from environment.vector.pool_env import Watch
from evaluation.plan import Plan
from learning.acting.player import play

STEP_LIMIT = 10_000


class ResultsTable:
    """The measures of a block as it is played: [rows, episodes] for each."""

    def __init__(self, schedule: Array) -> None:
        self.schedule = schedule
        self.rows, self.episodes = schedule.shape
        self.episode = np.zeros(self.rows, np.int64)
        """The episode that each row is in, or has just ended."""
        self.starting: Rows = np.arange(self.rows)
        """The rows that are at the first decision of an episode."""
        self.measures: dict[str, Array] = {}
        self.counts: dict[str, Array] = {}
        """For a measure that is a mean over events within an episode, how many there were."""
        self.signals_seen: set[str] = set()
        self.was_cut = False

    def write(self, name: str, rows: Rows, values: Array, counts: Array | None = None) -> None:
        """With `counts`, each value weighs that much in every mean."""
        if counts is not None:
            table = self.counts.setdefault(name, np.ones(self.schedule.shape))
            table[rows, self.episode[rows]] = counts
        if name not in self.measures:
            self.measures[name] = np.full(self.schedule.shape, np.nan)
        self.measures[name][rows, self.episode[rows]] = values

    def peer(self, rows: Rows) -> Array:
        return np.asarray(self.schedule[rows, self.episode[rows]])


class Contestant(ABC):
    """Whoever sits in the ego's seat for a block. It may write measures of its own."""

    device = torch.device("cpu")
    watch: Watch = "nothing"

    def __init__(self, plan: Plan, sheet: ResultsTable) -> None:
        self.plan, self.sheet = plan, sheet

    @abstractmethod
    def act(self, seen: Observation) -> Tensor:
        """[rows, action parts]."""

    def observe(self, step: Step, ended: Rows) -> None:  # noqa: B027 (optional)
        """`ended` are the rows whose episode has just been written to the sheet."""


MakeContestant = Callable[[Plan, ResultsTable], Contestant]


def play_block(contestant: Contestant, seed: int) -> None:
    """Fill in the contestant's sheet. Every row plays all of its episodes, however long they
    are, and what it plays while it waits for the others is not counted."""
    plan, sheet = contestant.plan, contestant.sheet
    env = plan.task.make(
        plan.pool,
        sheet.rows,
        seed,
        period_episodes=sheet.episodes,
        device=contestant.device,
        watch=contestant.watch,
        matchmaker=lambda rows, _, episode: sheet.schedule[rows, episode],
    )
    with closing(env):
        limit = plan.settings.max_episode_steps or (None if env.spec.horizon else STEP_LIMIT)
        inner = env.unwrapped
        if limit and isinstance(inner, GameEnv):
            inner.game = cast(Game, _StepLimit(inner.game, limit, sheet))
        elif limit:
            inner.cut_episodes_at(limit)
        for _ in play(env, _Scorer(contestant)):
            if sheet.episode.min() == sheet.episodes:
                break
    sheet.was_cut |= inner.was_cut
    sheet.measures["cumulative_return"] = sheet.measures["return"].cumsum(1)


class _Scorer:
    """Lets a contestant play, and writes each episode's totals to its sheet."""

    def __init__(self, contestant: Contestant) -> None:
        self._contestant, self._totals = contestant, np.zeros((3, contestant.sheet.rows))

    def act(self, obs: Observation) -> Tensor:
        return self._contestant.act(obs)

    def observe(self, step: Step) -> None:
        sheet, totals = self._contestant.sheet, self._totals
        totals[0] += step.reward.cpu().numpy()
        for total, signal in zip(totals[1:], ("success", "key_point"), strict=True):
            if signal in step.signals:
                total += step.signals[signal].cpu().numpy() > 0
                sheet.signals_seen.add(signal)
        ended = np.flatnonzero(step.done.cpu().numpy() & (sheet.episode < sheet.episodes))
        if len(ended):
            sheet.write("return", ended, totals[0, ended])
            sheet.write("success", ended, totals[1, ended] > 0)
            sheet.write("visits", ended, totals[2, ended])
            totals[:, ended] = 0
        self._contestant.observe(step, ended)
        sheet.episode[ended] += 1
        sheet.starting = ended[sheet.episode[ended] < sheet.episodes]


class _StepLimit:
    """A game whose episodes are truncated, since a poor policy may never end one."""

    def __init__(self, game: Game, limit: int, sheet: ResultsTable) -> None:
        self._game, self._limit, self._sheet = game, limit, sheet
        self._moves = np.zeros(game.num_envs, np.int64)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._game, name)

    def reset(self, rows: Rows) -> None:
        self._moves[rows] = 0
        self._game.reset(rows)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        outcome = self._game.step(rows, actions)
        self._moves[rows] += 1
        ended = (outcome.terminated | outcome.truncated).reshape(len(rows), -1).all(1)
        cut = (self._moves[rows] >= self._limit) & ~ended
        if cut.any():
            outcome.truncated = (outcome.truncated.T | cut).T
            self._sheet.was_cut |= bool(self._sheet.episode[rows[cut]].min() < self._sheet.episodes)
        return outcome
