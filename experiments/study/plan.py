"""The methods that a study file stands for, and a job for each with each seed."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.output import warn
from environment.common.settings import flag
from experiments.jobs import Job, RunnerSettings
from experiments.jobs.job import FREE_TO_CHANGE, LATEST, RECORD, folder_name
from experiments.records import read_record
from experiments.stages import check_inputs
from experiments.study.file import OWN_KEYS, StudyFile, StudyGame, stem_of
from learning import Config, configure
from learning.config.configuration import restore_config
from learning.config.input_files import PATH_SETTINGS
from learning.config.monitoring import MonitorSettings
from learning.config.recipes import beside, load, with_files_beside
from learning.files import checkpoint
from learning.files.migrations import upgrade

OUTPUTS = (
    *("runs", "results.csv", "summary.csv", "report.html"),
    *("episodes.csv", "peers.csv", "aggregates.csv", "tuning", "tuning.csv"),
)
_FILE_SETTINGS = ("pool_file", "env_config", "time_bounds", *PATH_SETTINGS)
"""A grid over one of these names its runs by the paths as they were written."""


@dataclass(frozen=True)
class Entry:
    """A recipe in one of the study's games."""

    game: StudyGame
    recipe: str
    """As the file lists it."""
    name: str


@dataclass(frozen=True)
class Method:
    """A recipe in a game, at one point of the grid or with the settings that tuning chose."""

    recipe: str
    point: dict[str, Any]
    """Of the grid."""
    config: Config
    game: str = ""

    @property
    def point_name(self) -> str:
        return name_of_point(self.point)

    @property
    def name(self) -> str:
        return f"{self.recipe} {self.point_name}".strip()

    @property
    def full_name(self) -> str:
        return f"{self.game} {self.name}".strip()


@dataclass(frozen=True)
class StudyRun:
    method: Method
    job: Job


@dataclass(frozen=True)
class Planner:
    """Turns a study file into checked settings and jobs. `flags` overrule the file's settings."""

    file: StudyFile
    path: Path
    folder: Path
    runner: RunnerSettings
    plugins: Sequence[str]
    flags: Mapping[str, Any]

    def entries(self) -> list[Entry]:
        """Game by game. Refuses the flags that clash with the file."""
        for name in self.flags:
            if name in OWN_KEYS or name in self.file.grid:
                raise UserError(f"{flag(name)} cannot be given: {self.path} chooses it.")
        games = self.file.each_game()
        for one, other in itertools.combinations(games, 2):
            settings = [game.settings | dict(self.flags) for game in (one, other)]
            if one.env_name == other.env_name and settings[0] == settings[1]:
                raise UserError(
                    f"{self.path}: the games {one.name} and {other.name} have the same settings"
                    + (", once the flags overrule theirs." if self.flags else ".")
                )
        recipes = dict.fromkeys(recipe for game in games for recipe in game.recipes)
        stems = [stem_of(recipe) for recipe in recipes]
        names = {
            r: stem if stems.count(stem) == 1 else r for r, stem in zip(recipes, stems, strict=True)
        }
        return [Entry(game, recipe, names[recipe]) for game in games for recipe in game.recipes]

    def grid_methods(self) -> list[Method]:
        """Every recipe in every game at every point of the grid."""
        grid = self.file.grid
        points = [dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values())]
        methods = [self.method(entry, point) for entry in self.entries() for point in points]
        self.refuse_repeats([method.full_name for method in methods])
        return methods

    def method(self, entry: Entry, values: Mapping[str, Any]) -> Method:
        """With these `values` of the grid or of a search space."""
        config = self.configure(entry, values)
        point = as_understood({name: values[name] for name in self.file.grid}, config)
        method = Method(entry.name, point, config, entry.game.name)
        return _as_it_began(method, self.given(entry, values), self.file.seeds, self.folder)

    def configure(
        self,
        entry: Entry,
        values: Mapping[str, Any],
        steps: int | None = None,
        check_files: bool = True,
    ) -> Config:
        """Checked as a run is before it starts. `steps` is for a trial, and overrules all."""
        own = self._settings(entry, values) | ({} if steps is None else {"num_env_steps": steps})
        self.runner.check_against(own)
        try:
            config = configure(entry.game.env_name, self._source(entry), **own)
            if not config[MonitorSettings].eval_repeats:
                raise UserError("a study scores every run, so --eval-repeats cannot be 0.")
            if check_files:
                check_inputs(config)
        except UserError as error:
            raise UserError(f"{self.where(entry, values)}: {error}") from None
        return config

    def given(self, entry: Entry, values: Mapping[str, Any]) -> set[str]:
        """The settings that come from the user, and not from a built-in recipe or a default."""
        own = self._settings(entry, values)
        return {*own, *load(self._source(entry), {"env_name": entry.game.env_name, **own})[1]}

    def where(self, entry: Entry, values: Mapping[str, Any]) -> str:
        """The start of a message about a mistake."""
        game = f"game {entry.game.name}, " * bool(entry.game.name)
        at = "".join(f", {key}: {value}" for key, value in values.items())
        return f"{self.path} ({game}recipe {entry.recipe}{at})"

    def runs(self, methods: Sequence[Method]) -> list[StudyRun]:
        """Seed by seed, so that a study that is cut short has some runs of every method."""
        runs = []
        for seed, method in itertools.product(self.file.seeds, methods):
            job = self.job(method.full_name, method.config, seed, "runs")
            runs.append(StudyRun(method, replace(job, scored_on="both") if method.point else job))
        return runs

    def job(self, name: str, config: Config, seed: int, within: str) -> Job:
        """One run, in the folder `within` the study's."""
        title = self.flags.get("exp_name", self.file.settings.get("exp_name"))
        settings = config.to_dict() | {"seed": seed, "exp_name": f"{title or ''} {name}".strip()}
        folder = self.folder / within / folder_name(f"{name} seed{seed}")
        return Job.of(f"{name} seed{seed}", folder, settings, self.runner, self.plugins)

    def refuse_repeats(self, names: Sequence[str]) -> None:
        """Two methods must not share their folders."""
        folders = list(map(folder_name, names))
        if len(set(folders)) < len(folders):
            twice = max(folders, key=folders.count)
            raise UserError(f"{self.path}: the recipes and the grid give {twice} twice.")

    def _settings(self, entry: Entry, values: Mapping[str, Any]) -> dict[str, Any]:
        return with_files_beside(self.path, entry.game.settings | dict(values)) | dict(self.flags)

    def _source(self, entry: Entry) -> str:
        return str(beside(self.path, entry.recipe) if Path(entry.recipe).suffix else entry.recipe)


def plan_study(
    path: Path,
    folder: Path,
    runner: RunnerSettings,
    plugins: Sequence[str],
    flags: Mapping[str, Any],
) -> list[StudyRun]:
    """The runs of a study's grid. Those of a tuned study are known only once it has searched."""
    planner = Planner(StudyFile.load(path), path, folder, runner, plugins, flags)
    return planner.runs(planner.grid_methods())


def as_understood(point: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """So that 1e-3 and 0.001 name the same runs."""
    read = {key: value for key, value in config.to_dict().items() if key not in _FILE_SETTINGS}
    return {name: read.get(name, written) for name, written in point.items()}


def name_of_point(point: Mapping[str, Any]) -> str:
    """Such as `lr=0.001 hidden_dims=64-64`."""
    return " ".join(f"{name}={_label(value)}" for name, value in point.items())


def _as_it_began(method: Method, given: set[str], seeds: Sequence[int], folder: Path) -> Method:
    """Built-in recipes and defaults change between releases. A method that an earlier release
    began keeps what they were then, or its seeds would not be runs of one method."""
    now, name = method.config.to_dict(), method.full_name
    for seed in seeds:
        run = folder / "runs" / folder_name(f"{name} seed{seed}")
        then = read_record(run / RECORD).get("identity", {})
        # An earlier release's record lacks the settings that have come since.
        if then and now.keys() - then.keys() - FREE_TO_CHANGE and (run / LATEST).exists():
            upgrade({"config": then, "spec": checkpoint.read(run / LATEST)["spec"]})
            kept = {*given, *_FILE_SETTINGS, *FREE_TO_CHANGE, "seed", "exp_name"} & now.keys()
            config = restore_config(then | {key: now[key] for key in kept})
            if changed := [flag(n) for n, value in config.to_dict().items() if now.get(n) != value]:
                warn(f"{name} keeps the {', '.join(changed)} that it was begun with.")
            return replace(method, config=config)
    return method


def _label(value: Any) -> str:
    return "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
