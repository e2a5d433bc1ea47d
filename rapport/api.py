"""The Python API: each function does what the command of its name does, and returns the result.

Settings are the commands' flags with underscores. Two of them also take Python objects:

- `env`: a name, a `Game` class, or a function that makes a Gymnasium or PettingZoo environment;
- `pool_file`: a file, or its content, `{"train": [...], "eval": [...]}`, in which a peer may be a
  function `play(turn) -> action` or a run.

`plugins` are modules or .py files to import first, as with --plugin.
"""

import csv
import inspect
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

import learning
from environment import Settings, UserError
from environment.adapters.callables import Callables, Namer, callables_given
from environment.common.errors import did_you_mean
from environment.common.paths import user_path
from environment.names import game_groups
from environment.pools.pool_files import PoolFile
from evaluation.checkup import CheckSettings, Checkup, check_game
from evaluation.commands import export as export_command
from evaluation.commands.run import option_groups, score
from evaluation.invocation import take
from evaluation.results import Result
from evaluation.training import start_or_resume, train_and_score
from experiments.cross_play import plan as cross_play_plan
from experiments.cross_play.results import conclude_cross_play
from experiments.jobs import Job, RunnerSettings, Stopped, claim, run_jobs
from experiments.jobs.runner import describe_failures, describe_jobs
from experiments.study import plan as study_plan
from experiments.study.file import StudyFile
from experiments.study.study import Study
from learning import Agent, Callback, Config, Trained
from learning.checkpoints.run_folder import read_metrics
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups
from learning.config.plugins import import_plugins, trust_named_code

Env = str | Callable[..., Any]
Source = str | os.PathLike[str]
"""A `TrainedRun`, a run folder, a checkpoint, or the name of a shipped agent."""


@dataclass(frozen=True)
class _Folder:
    """It serves as a path, and keeps the user's code that the folder only names."""

    path: Path
    given: Callables = field(repr=False, compare=False)
    plugins: tuple[str, ...] = field(repr=False, compare=False)

    def __fspath__(self) -> str:
        return str(self.path)


class TrainedRun(_Folder):
    """What `train` returns. Pass it to the other functions, or wherever a path goes."""

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """A dictionary for each logged step, as in docs/metrics.md."""
        return read_metrics(self.path)

    @property
    def config(self) -> Config:
        return Trained.load(self.path).config


@dataclass(frozen=True)
class Experiment(_Folder):
    """What `study` and `cross_play` return. The folder has report.html too."""

    rows: list[dict[str, Any]] = field(repr=False)
    """A study's results.csv, with a row for each run; or cross_play.csv, with one for each agent
    and peer set."""
    runs: list[TrainedRun] = field(repr=False)
    """The runs that were trained."""


def train(
    env: Env | None = None,
    recipe: Source | None = None,
    run_dir: Source | None = None,
    callbacks: Iterable[Callback] = (),
    *,
    resume: Source | None = None,
    **settings: Any,
) -> TrainedRun:
    """Train an agent, score it against held-out peers, and write its report.

    With `resume`, that run goes on, for example to a higher `num_env_steps`. Ctrl-C saves the run
    before it raises `KeyboardInterrupt`.
    """
    callbacks = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for each in callbacks:
        if not isinstance(each, Callback):
            raise UserError(f"callbacks needs instances of rapport.Callback, not {each!r}.")
    with _users_code(settings, env, resume) as (given, plugins):
        _require_known(train, settings, all_groups())
        with start_or_resume(settings, _text(recipe), _text(run_dir), _text(resume)) as run:
            train_and_score(run, callbacks)
        if run.stopped_by:
            signal.raise_signal(run.stopped_by)
        return TrainedRun(run.folder.path.resolve(), given, plugins)


def evaluate(run: Source, *, env: Env | None = None, **options: Any) -> Result:
    """Score an agent, by default against its held-out peers: `repeats=20`, `pool="train"`...

    `env`, `pool_file` and the game's settings test it under other conditions than its own.
    """
    with _users_code(options, env, run):
        _require_known(evaluate, options, option_groups())
        return score(user_path(_path(run)), options)


def load_agent(run: Source, window: int | None = None, seat: int | None = None) -> Agent:
    """The agent, for a loop of your own: `reset`, then `act` and `observe` in turn.

    With `window`, its history keeps only that many episodes. `seat` picks one seat of a self-play
    agent.
    """
    return learning.load_agent(_path(run), window, seat)


def export(run: Source, out: Source | None = None, **options: Any) -> Path:
    """Write the agent as an .onnx file, or as a .pt2 file for `torch.export`, and give the path.

    The options are `window` and `seat`, as for `load_agent`, and `opponent`, as for its `reset`.
    """
    with _users_code(options, None, run):
        _require_known(export, options, [export_command.ExportSettings])
        settings = export_command.ExportSettings.read(options)
        return export_command.export(_path(run), _text(out), settings)[0]


def check(env: Env, **options: Any) -> Checkup:
    """Try a game and its peers with a random ego. `print` the result for a summary."""
    with _users_code(options, env):
        _require_known(check, options, [CheckSettings, *game_groups()])
        return check_game(options.pop("env_name"), options)


def study(
    env: Env | Source,
    recipes: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    run_dir: Source | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    dry_run: bool = False,
    **settings: Any,
) -> Experiment:
    """Train and score each recipe with each seed at each point of `grid`, in parallel.

    A study file can take the place of `env`, `recipes`, `seeds` and `grid`, and can tune. The same
    call with the same `run_dir` continues where it stopped. With `dry_run`, runs are only listed.
    """
    is_file = isinstance(env, os.PathLike) or str(env).endswith((".yaml", ".yml", ".json"))
    if is_file and (recipes or seeds or grid):
        raise UserError(f"{env} chooses the recipes, the seeds and the grid.")
    if isinstance(seeds, int):
        raise UserError(f"seeds needs a list, such as [{seeds}] or [1, 2, 3].")
    if mistaken := sorted(settings.keys() & {"recipe", "seed"}):
        raise UserError(f"study() takes a list of {mistaken[0]}s in place of {mistaken[0]}.")
    with _users_code(settings, None if is_file else env) as (given, plugins):
        _require_known(study, settings, [RunnerSettings, *all_groups()])
        runner, folder = take(RunnerSettings, settings), _folder(run_dir, "study")
        path, content = user_path(str(env) if is_file else "study"), None
        if not is_file:
            points = {k: list(v) if isinstance(v, tuple) else v for k, v in (grid or {}).items()}
            lists = {"recipes": recipes or ["default"], "seeds": list(seeds or [1])}
            choices = {"env_name": settings.pop("env_name"), **lists, "grid": points}
            content = StudyFile.read(choices, source="study")
        file = content or StudyFile.load(path)
        whole = Study(study_plan.Planner(file, path, folder, runner, plugins, settings))
        if dry_run:
            print(whole.describe(has_folder=True))
            return Experiment(folder, given, plugins, [], [])
        with claim(folder, "study", study_plan.OUTPUTS):
            outcome = whole.carry_out(lambda jobs: _run_jobs(jobs, runner))
        print(outcome.summary)
    if outcome.failures:
        raise UserError(outcome.failures)
    trained = [TrainedRun(run.job.folder, given, plugins) for run in outcome.runs]
    return Experiment(folder, given, plugins, _rows(folder / "results.csv"), trained)


def cross_play(
    agents: Source | Iterable[Source],
    run_dir: Source | None = None,
    *,
    env: Env | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Experiment:
    """Play every agent against every peer set. A study stands for all its runs.

    `env` is needed only where the agents' factory cannot be imported, and they do not carry it.
    With `dry_run`, the jobs are only listed.
    """
    sources = [agents] if isinstance(agents, str | os.PathLike) else list(agents)
    if not sources:
        raise UserError("cross_play needs at least one agent.")
    with _users_code(options, env, *sources) as (given, plugins):
        _require_known(cross_play, options, [RunnerSettings, cross_play_plan.CrossPlaySettings])
        runner, folder = take(RunnerSettings, options), _folder(run_dir, "cross-play")
        env_name, listed = options.pop("env_name", None), None
        if isinstance(options.get("pool_file"), Mapping):
            listed = PoolFile.read(options.pop("pool_file"), source="pool_file")
        settings = cross_play_plan.CrossPlaySettings.read(options)
        paths = [_path(each) for each in sources]
        plan = cross_play_plan.plan_cross_play(paths, settings, folder, runner, plugins, listed)
        if env_name not in (None, own := plan.scorings[0].settings["env_name"]):
            raise UserError(f"These agents play {own}, not {env_name}.")
        if dry_run:
            print(describe_jobs(plan.jobs, has_folder=True))
            return Experiment(folder, given, plugins, [], [])
        with claim(folder, "cross-play", cross_play_plan.OUTPUTS):
            failures = _run_jobs(plan.jobs, runner)
            print(conclude_cross_play(plan, failures, folder))
    if failures:
        raise UserError(describe_failures(failures, len(plan.jobs)))
    trained = [TrainedRun(job.folder, given, plugins) for job in plan.best_responses]
    return Experiment(folder, given, plugins, _rows(folder / "cross_play.csv"), trained)


@contextmanager
def _users_code(
    settings: dict[str, Any], env: Any, *sources: Source | None
) -> Iterator[tuple[Callables, tuple[str, ...]]]:
    """Turn `settings` into plain data, in place, and make the code that they and the `sources`
    name available. Gives the callables that no module holds, and the plugins. Afterwards
    torch has the caller's number of threads again."""
    namer, folders = Namer(), [each for each in sources if isinstance(each, _Folder)]
    own = settings.pop("plugins", ())
    plugins = [_text(each) for each in ([own] if isinstance(own, str | os.PathLike) else own)]
    import_plugins(plugins)
    plugins = [str(user_path(each).resolve()) if each.endswith(".py") else each for each in plugins]
    if env is not None:
        if "env_name" in settings:
            raise UserError("Give only one of env and env_name.")
        settings["env_name"] = namer.env(env)
    for name, value in settings.items():
        settings[name] = namer.pool(_text(value)) if name == "pool_file" else _text(value)
    trust_named_code(settings.get("env_name", ""), settings)
    given: Callables = {}
    for folder in folders:
        plugins += folder.plugins
        for name, function in folder.given.items():
            if given.setdefault(name, function) is not function and name not in namer.given:
                raise UserError(
                    f"These runs were passed different functions as {name!r}. Say which to use "
                    "with env= and pool_file=."
                )
    threads = torch.get_num_threads()
    try:
        with callables_given(given := given | namer.given):
            yield given, tuple(dict.fromkeys(plugins))
    finally:
        torch.set_num_threads(threads)


def _require_known(
    function: Callable[..., Any], options: Iterable[str], groups: Iterable[type[Settings]]
) -> None:
    """Refuse a keyword that is no field of the `groups`, in Python's words rather than a flag's."""
    known = {"env_name", "plugins", *ALIASES, *inspect.signature(function).parameters}
    known.update(*(group.model_fields for group in groups))
    for name in options:
        if not known & {name, name.removeprefix("no_")}:
            hint = did_you_mean(name, sorted(known))
            raise UserError(f"{function.__name__}() has no setting {name!r}.{hint}")


def _run_jobs(jobs: Sequence[Job], runner: RunnerSettings) -> Mapping[Path, str]:
    """Gives the folder of each that failed, with the cause."""
    # Each job's process would otherwise run the user's script again.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        return run_jobs(jobs, runner)
    except Stopped as stopped:
        signal.raise_signal(stopped.signal)
        raise
    finally:
        sys.modules["__main__"] = script


def _path(run: Source) -> str:
    if not isinstance(run, str | os.PathLike):
        raise UserError(
            f"Give what `train` returned, a path or a shipped agent's name, not {run!r:.80}."
        )
    return os.fspath(run)


def _text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _folder(run_dir: Source | None, kind: str) -> Path:
    return user_path(_text(run_dir) or f"runs/{kind}-{time.strftime('%Y%m%d-%H%M%S')}").resolve()


def _rows(table: Path) -> list[dict[str, Any]]:
    with table.open(newline="", encoding="utf-8") as file:
        return [{name: _cell(text) for name, text in row.items()} for row in csv.DictReader(file)]


def _cell(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"": None, "True": True, "False": False}.get(text, text)
