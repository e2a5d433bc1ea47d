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
from experiments.study.file import OWN_KEYS, StudyFile
from learning import Config, configure
from learning.config.configuration import restore_config
from learning.config.input_files import PATH_SETTINGS
from learning.config.monitoring import MonitorSettings
from learning.config.recipes import beside, load, with_files_beside
from learning.files import checkpoint
from learning.files.migrations import upgrade

OUTPUTS = ("runs", "results.csv", "summary.csv", "report.html")
_FILE_SETTINGS = ("pool_file", "env_config", "time_bounds", *PATH_SETTINGS)
"""A grid over one of these names its runs by the paths as they were written."""


@dataclass(frozen=True)
class Method:
    """A recipe at one point of the grid."""

    recipe: str
    point: dict[str, Any]
    config: Config

    @property
    def point_name(self) -> str:
        return " ".join(f"{name}={_label(value)}" for name, value in self.point.items())

    @property
    def name(self) -> str:
        return f"{self.recipe} {self.point_name}".strip()


@dataclass(frozen=True)
class StudyRun:
    method: Method
    job: Job


def plan_study(
    path: Path,
    folder: Path,
    runner: RunnerSettings,
    plugins: Sequence[str],
    flags: Mapping[str, Any],
    study: StudyFile | None = None,
) -> list[StudyRun]:
    """Seed by seed, so that a study that is cut short has some runs of every method."""
    study = study or StudyFile.load(path)
    runner.check_against(study.settings | dict(flags))
    for name, values in study.grid.items():
        for value in values:
            runner.check_against({name: value})
    methods, runs = _read_methods(study, path, folder, flags), []
    title = flags.get("exp_name", study.settings.get("exp_name"))
    for seed in study.seeds:
        for method in methods:
            own = {"seed": seed, "exp_name": f"{title or ''} {method.name}".strip()}
            name, settings = f"{method.name} seed{seed}", method.config.to_dict() | own
            job = Job.of(name, folder / "runs" / folder_name(name), settings, runner, plugins)
            runs.append(StudyRun(method, job))
    return runs


def _read_methods(
    study: StudyFile, path: Path, folder: Path, flags: Mapping[str, Any]
) -> list[Method]:
    """Each is checked as a run is before it starts. `flags` overrule the file's settings."""
    for name in flags:
        if name in OWN_KEYS or name in study.grid:
            raise UserError(f"{flag(name)} cannot be given: {path} chooses it.")
    stems = [Path(recipe.replace("\\", "/")).stem for recipe in study.recipes]
    methods: list[Method] = []
    for recipe, stem in zip(study.recipes, stems, strict=True):
        name = stem if stems.count(stem) == 1 else recipe
        source = beside(path, recipe) if Path(recipe).suffix else recipe
        for values in itertools.product(*study.grid.values()):
            point = dict(zip(study.grid, values, strict=True))
            own = with_files_beside(path, study.settings | point)
            try:
                config = _checked(study.env_name, source, own | dict(flags))
            except UserError as error:
                at = "".join(f", {key}: {value}" for key, value in point.items())
                raise UserError(f"{path} (recipe {recipe}{at}): {error}") from None
            method = Method(name, _as_understood(point, config), config)
            given = {*own, *flags, *load(source, {"env_name": study.env_name, **own, **flags})[1]}
            methods.append(_as_it_began(method, given, study.seeds, folder))
    _refuse_repeats([folder_name(method.name) for method in methods], path)
    return methods


def _as_it_began(method: Method, given: set[str], seeds: Sequence[int], folder: Path) -> Method:
    """Built-in recipes and defaults change between releases. A method that an earlier release
    began keeps what they were then, or its seeds would not be runs of one method."""
    now = method.config.to_dict()
    for seed in seeds:
        run = folder / "runs" / folder_name(f"{method.name} seed{seed}")
        then = read_record(run / RECORD).get("identity", {})
        # An earlier release's record lacks the settings that have come since.
        if then and now.keys() - then.keys() - FREE_TO_CHANGE and (run / LATEST).exists():
            upgrade({"config": then, "spec": checkpoint.read(run / LATEST)["spec"]})
            kept = {*given, *_FILE_SETTINGS, *FREE_TO_CHANGE, "seed", "exp_name"} & now.keys()
            config = restore_config(then | {name: now[name] for name in kept})
            if changed := [flag(n) for n, value in config.to_dict().items() if now.get(n) != value]:
                warn(f"{method.name} keeps the {', '.join(changed)} that it was begun with.")
            return replace(method, config=config)
    return method


def _checked(env_name: str, recipe: str, values: Mapping[str, Any]) -> Config:
    config = configure(env_name, recipe, **values)
    if not config[MonitorSettings].eval_repeats:
        raise UserError("a study scores every run, so --eval-repeats cannot be 0.")
    check_inputs(config)
    return config


def _as_understood(point: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """So that 1e-3 and 0.001 name the same runs."""
    read = {key: value for key, value in config.to_dict().items() if key not in _FILE_SETTINGS}
    return {name: read.get(name, written) for name, written in point.items()}


def _label(value: Any) -> str:
    return "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _refuse_repeats(names: Sequence[str], path: Path) -> None:
    if len(set(names)) < len(names):
        raise UserError(
            f"{path}: the recipes and the grid give {max(names, key=names.count)} twice."
        )
