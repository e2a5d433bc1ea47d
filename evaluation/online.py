"""The online test: frozen weights, an empty history, and one period after another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from tqdm import tqdm

from environment import Task
from environment.common.arrays import Array, child_seed
from environment.common.global_random import seeded
from evaluation.analysis import ANALYSES, Analysis
from evaluation.contestants import RandomPlayer, TrainedAgent
from evaluation.periods import Contestant, MakeContestant, Sheet, play
from evaluation.plan import Plan, make_plan
from evaluation.results import Latents, Result, Score
from evaluation.settings import OnlineSettings
from evaluation.statistics import RESAMPLES, Bootstrap
from learning.trained import Trained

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
    `intervals`, each estimate's `low` and `high` are its mean.
    """
    settings = settings or OnlineSettings()
    plan = make_plan(trained, settings, task or trained.task())
    analysis = ANALYSES.get(plan.task.name, Analysis)(plan)
    references: dict[str, MakeContestant] = {}
    if settings.references:
        references = {"random": RandomPlayer, **analysis.references()}
    contest = _Contest(plan, 1 + len(references), intervals, progress)
    kept = _LatentKeeper(plan, trained.policy.latent_size)

    def agent(plan: Plan, sheet: Sheet) -> Contestant:
        player = TrainedAgent(plan, sheet, trained, analysis, min(kept.room, sheet.rows))
        kept.add(player.latents, sheet.schedule)
        return player

    scores = contest.score("the agent", agent)
    reference_scores = {name: contest.score(name, make) for name, make in references.items()}
    return Result(
        env_name=plan.task.name,
        step=trained.step,
        is_privileged=trained.is_privileged,
        settings=settings,
        pool=plan.pool_name,
        peers={peer: plan.pool[peer].name for peer in plan.peers.tolist()},
        episodes=plan.episodes,
        repeats=plan.repeats,
        scores=scores,
        references=reference_scores,
        latents=kept.latents(),
        notes=(*plan.notes, *contest.notes),
    )


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On a terminal only, and only when the test is slow."""
    with tqdm(unit=" periods", disable=None, leave=False, delay=2) as bar:

        def show(played: int, total: int) -> None:
            bar.total = total
            bar.update(played - bar.n)

        yield show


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

    def score(self, name: str, make: MakeContestant) -> dict[str, Score]:
        plan, seed = self._plan, self._plan.settings.seed
        peers, signals, was_cut = len(plan.peers), set(), False
        bootstrap = Bootstrap(peers, plan.repeats, child_seed(seed, _RESAMPLING), self._resamples)
        for start in range(0, plan.periods, plan.block_size):
            first = np.arange(start, min(start + plan.block_size, plan.periods)) % peers
            sheet = Sheet(plan.schedule(first, child_seed(seed, _SCHEDULE, start)))
            with torch.no_grad(), seeded(child_seed(seed, _ACTIONS, start)):
                play(make(plan, sheet), child_seed(seed, _GAMES, start))
            bootstrap.add(first, sheet.measures)
            signals |= sheet.signals_seen
            was_cut |= sheet.was_cut
            self._played += sheet.rows
            if self._progress:
                self._progress(self._played, self._total)
        if was_cut:
            self.notes.append(f"Episodes of {name} were cut off: see --max-episode-steps.")
        scores = bootstrap.scores()
        for measure, signal in (("success", "success"), ("visits", "key_point")):
            if signal not in signals:
                del scores[measure]
        return {measure: scores[measure] for measure in _ORDER if measure in scores} | scores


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
