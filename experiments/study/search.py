"""The tuning of one recipe in one game: its trials, their record, and its choice."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from environment import GameSettings, UserError
from environment.common.arrays import child_seed
from environment.common.settings import flag, steps_of
from environment.common.typed_values import without_spelling
from experiments.comparison.ranking import mean_over_seeds, ranked
from experiments.jobs import Job
from experiments.jobs.job import folder_name
from experiments.records import as_recorded, read_record, write_record
from experiments.study.file import Tuning
from experiments.study.plan import Entry, Method, Planner, as_understood
from experiments.study.space import Range, corners, size_of
from learning import Config
from learning.checkpoints.trained import describe_pool
from learning.config.monitoring import MonitorSettings
from learning.settings import RunSettings
from learning.storage.history import HistorySettings


@dataclass
class Trial:
    """One point of a search space, and how it did."""

    params: dict[str, float]
    """A number for each range, and an index for each list of choices."""
    validation: dict[str, float] | None = None
    """The mean of its seeds, once they have all finished."""
    error: str = ""


class Search:
    """Call `load`; then for each round `propose`, run the jobs, and `record`; then `choose`."""

    def __init__(self, planner: Planner, tuning: Tuning, entry: Entry) -> None:
        """Checks the space."""
        self._planner, self._tuning, self.entry = planner, tuning, entry
        self.name = f"{entry.game.name} {entry.name}".strip()
        self.space = tuning.space_of(entry.recipe)
        if fixed := [name for name in self.space if name in planner.flags]:
            raise UserError(f"{flag(fixed[0])} cannot be given: {planner.path} searches it.")
        self.budget = int(min(tuning.trials, size_of(self.space)))
        """The number of trials. A small space is tried in full."""
        self.steps = planner.configure(entry, {})[RunSettings].num_env_steps
        """Of a scored run."""
        self.trial_steps = steps_of(tuning.steps, self.steps)
        self.untuned_trial = planner.configure(entry, {}, self.trial_steps, check_files=False)
        self._corners = self._check_space()
        self._file = planner.folder / "tuning" / f"{folder_name(self.name)}.json"
        self._terms = self._describe_terms()
        self._jobs: dict[int, list[Job]] = {}
        self.trials: list[Trial] = []
        self.chosen: int | None = None
        """The index of the best trial, once the search is over."""

    def load(self) -> None:
        """Take up what the study's folder has of this search, unless its terms have changed."""
        runs = self._planner.folder / "runs"
        if not self._file.exists():
            names = (folder_name(f"{self.name} seed{seed}") for seed in self._planner.file.seeds)
            if taken := [runs / name for name in names if (runs / name).exists()]:
                raise UserError(
                    f"{taken[0]} is not a run that this search chose. Choose a new --run-dir, or "
                    "move that folder away."
                )
            return
        record = read_record(self._file)
        try:
            trials = [Trial(**each) for each in record["trials"]]
            terms, chosen = dict(record["terms"]), record["chosen"]
        except (KeyError, TypeError, ValueError):
            raise UserError(f"{self._file} is damaged. Delete it to search again.") from None
        for name in terms | self._terms:
            if terms.get(name) != self._terms.get(name):
                raise UserError(
                    f"{self._file} was searched with another {name}. Choose a new --run-dir, or "
                    "delete that file and the trials beside it to search again."
                )
        is_over = chosen is not None and len(trials) == self.budget
        if chosen is not None and not is_over and any(runs.glob("*")):
            raise UserError(
                f"{self.name} was chosen from {len(trials)} trials and has been scored, so its "
                "budget cannot change: that would be tuning after seeing the test. Choose a new "
                f"--run-dir, or move {runs} away to tune on."
            )
        self.trials, self.chosen = trials[: self.budget], chosen if is_over else None

    def propose(self, numbers: range) -> list[Job]:
        """The jobs of one round's trials. Those that are not on record are drawn now, from the
        earlier rounds alone, so that it does not matter how many runs go at once."""
        from experiments.study.sampler import propose

        jobs = []
        for number in numbers[: max(self.budget - numbers.start, 0)]:
            if number == len(self.trials):
                best_first = [self.trials[at].params for at in self.ranking(numbers.start)]
                pending = [each.params for each in self.trials[numbers.start :]]
                seed = child_seed(self._tuning.seeds[0], number)
                fixed = None if number else self._recipes_own_params()
                self.trials.append(Trial(propose(self.space, best_first, pending, seed, fixed)))
            self._jobs[number] = self._jobs_of(number)
            jobs += self._jobs[number]
        self._save()
        return jobs

    def record(self, failures: Mapping[Path, str]) -> None:
        """Note how the round went. A trial fails if any of its seeds does."""
        for number, jobs in self._jobs.items():
            if jobs:
                trial = self.trials[number]
                trial.error = next((failures[j.folder] for j in jobs if j.folder in failures), "")
                scores = [] if trial.error else [job.scores()["validation"] for job in jobs]
                trial.validation = mean_over_seeds(scores) or None
        self._jobs = {}
        self._save()

    def choose(self) -> None:
        """End the search, unless every trial failed."""
        best = self.ranking()[0]
        self.chosen = best if self.trials[best].validation else None
        self._save()

    def ranking(self, count: int | None = None) -> list[int]:
        """The indices of the first `count` trials, with the best first and failed ones last."""
        scores = dict(enumerate(each.validation for each in self.trials[:count]))
        order = ranked({number: means for number, means in scores.items() if means})
        return order + [number for number, means in scores.items() if not means]

    def point(self, number: int) -> dict[str, Any]:
        """A trial's settings, as a run understands them."""
        params = self.trials[number].params
        return {
            name: params[name]
            if isinstance(each, Range)
            else self._corners[int(params[name])][name]
            for name, each in self.space.items()
        }

    def method(self) -> Method:
        """The recipe with the chosen settings, at its full length."""
        assert self.chosen is not None
        return self._planner.method(self.entry, self._values(self.chosen))

    def _values(self, number: int) -> dict[str, Any]:
        params = self.trials[number].params
        return {
            name: params[name] if isinstance(each, Range) else each[int(params[name])]
            for name, each in self.space.items()
        }

    def _jobs_of(self, number: int) -> list[Job]:
        """No jobs, and an error on record, for values that are each valid but not together."""
        values = self._values(number)
        try:
            config = self._planner.configure(
                self.entry, values, self.trial_steps, check_files=False
            )
        except UserError as error:
            self.trials[number].error = str(error)
            return []
        name, seeds = f"{self.name} trial{number + 1}", self._tuning.seeds
        jobs = (self._planner.job(name, config, seed, "tuning") for seed in seeds)
        return [replace(job, scored_on="validation") for job in jobs]

    def _check_space(self) -> list[dict[str, Any]]:
        """Gives the space's corners, as a run understands them."""
        planner, understood, tests = self._planner, [], set()
        for point in corners(self.space):
            config = planner.configure(self.entry, point, self.trial_steps)
            game = config[GameSettings]
            if game.opponent_id is not None and game.opponent_pool == "eval":
                raise UserError(
                    f"{planner.where(self.entry, point)}: with --opponent-pool eval, trials would "
                    "train against an evaluation peer."
                )
            understood.append(as_understood(point, config))
            tests.add(_test_of(config))
        for name, each in self.space.items():
            choices = [] if isinstance(each, Range) else [x[name] for x in understood[: len(each)]]
            if twice := [value for value in choices if choices.count(value) > 1]:
                raise UserError(f"{planner.where(self.entry, {})}: {name} lists {twice[0]} twice.")
        if len(tests) > 1:
            raise UserError(
                f"{planner.where(self.entry, {})}: the search space changes the rules, the "
                "held-out peers or the episodes of a test, so its trials cannot be compared. List "
                "such variants under games. To search history_size, fix eval_episodes."
            )
        return understood

    def _recipes_own_params(self) -> dict[str, float]:
        """The first trial keeps what the recipe has, wherever the space allows it."""
        own, params = self.untuned_trial.to_dict(), {}
        for name, each in self.space.items():
            value = own.get(name)
            if isinstance(each, Range):
                if isinstance(value, int | float) and each.low <= value <= each.high:
                    params[name] = value
            elif value in (choices := [corner[name] for corner in self._corners]):
                params[name] = choices.index(value)
        return params

    def _describe_terms(self) -> dict[str, Any]:
        """What the user chose and the trials' scores depend on, by its name in messages."""
        tuning, planner = self._tuning, self._planner
        identity = planner.job(self.name, self.untuned_trial, 0, "tuning").identity
        given = {"env_name", "num_env_steps", *planner.given(self.entry, {})} - {"exp_name"}
        space = {
            name: asdict(each)
            if isinstance(each, Range)
            else [c[name] for c in self._corners[: len(each)]]
            for name, each in self.space.items()
        }
        terms = {"search space": without_spelling(space), "list of seeds": tuning.seeds}
        terms |= {"round_size": tuning.round_size}
        terms |= {flag(name): value for name, value in identity.items() if name in given}
        return as_recorded(terms)

    def _save(self) -> None:
        trials = list(map(asdict, self.trials))
        record = {"terms": self._terms, "trials": trials, "chosen": self.chosen}
        write_record(self._file, record, indent=1)


def _test_of(config: Config) -> str:
    pools = config.task().pools
    peers = [
        ([each.name for each in pool], describe_pool(pool))
        for pool in (pools.validation, pools.eval)
    ]
    episodes = config[MonitorSettings].eval_episodes or config[HistorySettings].history_size
    return repr([config[GameSettings].rules(), peers, episodes])
