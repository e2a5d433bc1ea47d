"""A whole study: any tuning on validation peers, then the runs that are scored, then results."""

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from environment import UserError
from environment.common.errors import missing_extra
from environment.common.output import warn
from evaluation.text import aligned, counted
from experiments.jobs import Job
from experiments.jobs.runner import describe_failures, describe_jobs
from experiments.study.file import Tuning
from experiments.study.leaks import leak_notes
from experiments.study.plan import Planner, StudyRun
from experiments.study.results import conclude_study
from experiments.study.search import Search

RunJobs = Callable[[Sequence[Job]], Mapping[Path, str]]
"""Finishes the jobs that it can, and gives the folder of each that failed, with the cause."""


@dataclass(frozen=True)
class Outcome:
    """What a study came to."""

    runs: list[StudyRun]
    summary: str
    """For the terminal. Empty if there are no runs."""
    has_scores: bool
    failures: str
    """What the same command would try again. Empty if all went well."""


class Study:
    """Making one checks everything, and writes nothing."""

    def __init__(self, planner: Planner) -> None:
        self._planner, tuning = planner, planner.file.tuning
        self._searches = _plan_searches(planner, tuning) if tuning else []
        self._runs = [] if tuning else planner.runs(planner.grid_methods())
        games = {search.entry.game.name: search.untuned_trial for search in self._searches}
        games |= {run.method.game: run.method.config for run in self._runs if run.method.point}
        self._leaks = leak_notes(games)
        for note in self._leaks:
            warn(note)

    def describe(self, has_folder: bool) -> str:
        """A dry run's table. With `has_folder`, it says what is done."""
        if not (tuning := self._planner.file.tuning):
            return describe_jobs([run.job for run in self._runs], has_folder)
        lines, seeds, total = [], len(self._planner.file.seeds), 0
        for search in self._searches:
            if has_folder:
                search.load()
            steps = search.steps
            total += search.budget * len(tuning.seeds) * search.trial_steps + seeds * steps
            done = sum(bool(trial.validation or trial.error) for trial in search.trials)
            trials = f"{counted(search.budget, 'trial')} of {counted(len(tuning.seeds), 'seed')}"
            trials += f" and {search.trial_steps:,} steps" + f", {done} done" * (done > 0)
            lines.append([search.name, trials, f"then {counted(seeds, 'seed')} of {steps:,} steps"])
        return f"{aligned(lines)}\n{total:,} steps in all"

    def carry_out(self, run_jobs: RunJobs) -> Outcome:
        """Do what is left to do, and write the results. The folder must have been claimed."""
        planner, runs, problems = self._planner, self._runs, []
        if tuning := planner.file.tuning:
            self._tune(tuning, run_jobs)
            runs = planner.runs(
                [each.method() for each in self._searches if each.chosen is not None]
            )
            problems = [
                f"Every trial of {each.name} failed, so it is left out: {each.trials[0].error}"
                for each in self._searches
                if each.chosen is None
            ]
        if not runs:
            return Outcome([], "", False, "\n".join(problems))
        failures = run_jobs([run.job for run in runs])
        notes = [*problems, *self._leaks]
        summary = conclude_study(runs, failures, planner.folder, self._searches, notes)
        problems += [describe_failures(failures, len(runs))] * bool(failures)
        return Outcome(runs, summary, len(failures) < len(runs), "\n".join(problems))

    def _tune(self, tuning: Tuning, run_jobs: RunJobs) -> None:
        """The methods go through the rounds together, which keeps many cores busy."""
        for search in self._searches:
            search.load()
        searches = [search for search in self._searches if search.chosen is None]
        most = max((search.budget for search in searches), default=0)
        for start in range(0, most, tuning.round_size):
            numbers = range(start, min(start + tuning.round_size, most))
            print(f"Tuning on validation peers: trials {start + 1} to {numbers.stop} of {most}.")
            failures = run_jobs([job for search in searches for job in search.propose(numbers)])
            for search in searches:
                search.record(failures)
        for search in searches:
            search.choose()


def _plan_searches(planner: Planner, tuning: Tuning) -> list[Search]:
    if not importlib.util.find_spec("optuna"):
        raise missing_extra("A study with tuning", "optuna", "tuning")
    searches = [Search(planner, tuning, entry) for entry in planner.entries()]
    planner.refuse_repeats([search.name for search in searches])
    firsts: dict[str, Search] = {}
    for search in searches:
        first = firsts.setdefault(search.entry.game.name, search)
        if first.trial_steps != search.trial_steps:
            raise UserError(
                f"{planner.path}: a trial of {first.name} has {first.trial_steps:,} steps, and one "
                f"of {search.name} {search.trial_steps:,}. Give num_env_steps under settings, so "
                "that their budgets are equal."
            )
    return searches
