"""The online test: frozen weights, an empty history, and one period after another."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from tqdm import tqdm

from environment import Task
from environment.common.arrays import Array, child_seed
from environment.common.global_random import seeded
from evaluation import analyses  # noqa: F401 (they register themselves)
from evaluation.analyses.punctuality import Punctuality
from evaluation.analysis import ANALYSES, Analysis
from evaluation.contestants import RandomPlayer, TrainedAgent
from evaluation.emptied import EmptiedAgent, remembers_across_episodes
from evaluation.periods import Contestant, MakeContestant, ResultsTable, play_block
from evaluation.plan import Plan, make_plan
from evaluation.results import (
    HEADLINES,
    Estimate,
    HistoryEmptied,
    Latents,
    Result,
    Score,
    headline_of,
)
from evaluation.settings import OnlineSettings
from evaluation.statistics import RESAMPLES, Bootstrap, paired_difference
from evaluation.verdict import judge
from learning.checkpoints.trained import Trained

MOST_LATENT_NUMBERS = 4_000_000
_ORDER = ("return", "success", "expected_return", "cumulative_return", "visits", "accuracy")
_GAMES, _ACTIONS, _SCHEDULE, _RESAMPLING = range(4)

Progress = Callable[[int, int], None]
"""Told how many periods have been played, of how many."""


def online_test(
    trained: Trained,
    settings: OnlineSettings | None = None,
    task: Task | None = None,
    *,
    intervals: bool = True,
    progress: Progress | None = None,
) -> Result:
    """Score an agent in `task`, by default the one that it was trained in.

    It plays on the policy's device, and leaves the global random generators as they were. Without
    `intervals`, each estimate's `low` and `high` are its mean, and there is no verdict on history.
    """
    settings = settings or OnlineSettings()
    plan = make_plan(trained, settings, task or trained.task())
    make_analysis = ANALYSES.get(
        plan.task.name, Punctuality if Punctuality.fits(plan.task) else Analysis
    )
    analysis = make_analysis(plan)
    references: dict[str, MakeContestant] = {}
    if settings.references:
        references = {"random": RandomPlayer, **analysis.references()}
    has_ablation = settings.references and remembers_across_episodes(trained.policy, plan)
    contest = _Contest(plan, 1 + has_ablation + len(references), intervals, progress)
    kept = _LatentKeeper(plan, trained.policy.latent_size)

    def agent(plan: Plan, sheet: ResultsTable) -> Contestant:
        player = TrainedAgent(plan, sheet, trained, analysis, min(kept.room, sheet.rows))
        kept.add(player.latents, sheet.schedule)
        return player

    own, emptied = contest.score("the agent", agent), None
    if has_ablation:
        # An analysis may keep state about its player, so this one gets its own.
        make = partial(EmptiedAgent, trained=trained, analysis=make_analysis(plan), latent_rows=0)
        emptied = contest.ablate(own, make)
    reference_scores = {name: contest.score(name, make).scores for name, make in references.items()}
    return Result(
        env_name=plan.task.name,
        step=trained.step,
        is_privileged=trained.is_privileged,
        settings=settings,
        pool=plan.pool_name,
        peers={peer: plan.pool[peer].name for peer in plan.peers.tolist()},
        episodes=plan.episodes,
        repeats=plan.repeats,
        scores=own.scores,
        references=reference_scores,
        latents=kept.latents(),
        notes=(*plan.notes, *contest.notes),
        history_emptied=emptied,
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On a terminal only, and only when the test is slow."""
    with tqdm(unit=" periods", disable=None, leave=False, delay=2) as bar:

        def show(played: int, total: int) -> None:
            bar.total = total
            bar.update(played - bar.n)

        yield show


@dataclass(frozen=True)
class _Played:
    scores: dict[str, Score]
    by_period: dict[str, Array]
    """[repeats, peer sets]: each period's mean, for the measures that can be the headline."""


class _Contest:
    """Gives each contestant the same seeds and the same changes of peer."""

    def __init__(
        self,
        plan: Plan,
        contestants: int,
        intervals: bool,
        progress: Progress | None,
    ) -> None:
        self._plan, self._progress = plan, progress
        self._resamples = RESAMPLES if intervals else 0
        self._played, self._total = 0, contestants * plan.periods
        self.notes: list[str] = []

    def ablate(self, agent: _Played, make: MakeContestant) -> HistoryEmptied:
        """Score the agent's emptied self, and compare the two period by period."""
        # A game may report success only when there is one, and this player may have none.
        emptied = self.score("the agent with its history emptied", make, keep=agent.scores)
        measure = headline_of(agent.scores)
        difference = paired_difference(agent.by_period[measure] - emptied.by_period[measure])
        if self._resamples and self._plan.repeats > 1 and not np.isnan(difference.mean):
            return HistoryEmptied(emptied.scores, difference, judge(difference))
        return HistoryEmptied(emptied.scores, Estimate(*[difference.mean] * 3), None)

    def score(self, name: str, make: MakeContestant, keep: Collection[str] = ()) -> _Played:
        """The measures in `keep` are given even if the game never sent their signal."""
        plan, seed = self._plan, self._plan.settings.seed
        peers, signals, was_cut = len(plan.peers), set(), False
        bootstrap = Bootstrap(peers, plan.repeats, child_seed(seed, _RESAMPLING), self._resamples)
        by_period = {measure: np.full(plan.periods, np.nan) for measure in HEADLINES}
        for start in range(0, plan.periods, plan.block_size):
            first = np.arange(start, min(start + plan.block_size, plan.periods)) % peers
            sheet = ResultsTable(plan.schedule(first, child_seed(seed, _SCHEDULE, start)))
            with torch.no_grad(), seeded(child_seed(seed, _ACTIONS, start)):
                play_block(make(plan, sheet), child_seed(seed, _GAMES, start))
            bootstrap.add(first, sheet.measures, sheet.counts)
            for measure in by_period.keys() & sheet.measures.keys():
                by_period[measure][start : start + sheet.rows] = _row_means(sheet.measures[measure])
            signals |= sheet.signals_seen
            was_cut |= sheet.was_cut
            self._played += sheet.rows
            if self._progress:
                self._progress(self._played, self._total)
        if was_cut:
            self.notes.append(f"Episodes of {name} were cut off: see --max-episode-steps.")
        scores = bootstrap.scores()
        for measure, signal in (("success", "success"), ("visits", "key_point")):
            if signal not in signals and measure not in keep:
                del scores[measure]
        return _Played(
            {measure: scores[measure] for measure in _ORDER if measure in scores} | scores,
            {measure: means.reshape(-1, peers) for measure, means in by_period.items()},
        )


def _row_means(values: Array) -> Array:
    """NaN stands for no value: a game's own analysis need not measure every episode."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, 1) / (~np.isnan(values)).sum(1))


class _LatentKeeper:
    def __init__(self, plan: Plan, latent_size: int) -> None:
        fits = MOST_LATENT_NUMBERS // (plan.episodes * latent_size) if latent_size else 0
        self.room = min(plan.settings.latent_periods * len(plan.peers), fits)
        self._blocks: list[tuple[Array, Array]] = []

    def add(self, z: Array, schedule: Array) -> None:
        """`z` may still be filled in later."""
        if len(z):
            self._blocks.append((z, schedule[: len(z)]))
            self.room -= len(z)

    def latents(self) -> Latents | None:
        if not self._blocks:
            return None
        return Latents(*map(np.concatenate, zip(*self._blocks, strict=True)))
