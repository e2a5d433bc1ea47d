"""The runs of a report, read from their folders."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from environment import GameSettings, Task, UserError
from environment.common.paths import user_path
from environment.pools.peers import Pool
from evaluation.online import online_test
from evaluation.report.plotting import COLOURS, clip
from evaluation.report.scores import RunScores, find_scores
from evaluation.results import PRIVILEGED, Latents
from evaluation.settings import OnlineSettings
from learning.checkpoints.run_folder import RunFolder, read_metrics
from learning.checkpoints.trained import Trained, describe_pool
from learning.config.input_files import notes_on_inputs
from learning.config.monitoring import MonitorSettings
from learning.config.plugins import require_named_code
from learning.files import checkpoint
from learning.settings import RunSettings

_LATENT_PERIODS, _LATENT_PEERS = 12, 24


@dataclass
class ReportedRun:
    name: str
    source: Path
    folder: Path | None
    """None for a checkpoint that lies outside its run."""
    trained: Trained
    task: Task
    metrics: list[dict[str, Any]]
    stopped_early: bool
    repeats: int | None
    colour: str = COLOURS[0]
    input_notes: Sequence[str] = ()

    @property
    def is_unfinished(self) -> bool:
        """A checkpoint that is asked for by name may be an earlier one of a finished run."""
        reached = self.trained.step
        if self.source.is_file():
            reached = max([reached, *(line["step"] for line in self.metrics)])
        return reached < self.trained.config[RunSettings].num_env_steps and not self.stopped_early

    @property
    def label(self) -> str:
        """Its name in a chart."""
        return clip(self.name) + f" ({PRIVILEGED})" * self.trained.is_privileged

    @cached_property
    def scores(self) -> RunScores:
        return find_scores(self.trained, self.task, self.folder, self.repeats)

    @property
    def pool(self) -> Pool:
        pool: Pool = getattr(self.task.pools, self.scores.pool)
        return pool

    @cached_property
    def conditions(self) -> str:
        """Equal for runs whose scores can be compared: the same rules, peers and period."""
        rules = self.task.settings.rules()
        return json.dumps([rules, describe_pool(self.pool), self.scores.episodes], default=str)

    def latents(self) -> Latents | None:
        """From a few periods of their own, since evaluation.json has none."""
        if not self.trained.policy.latent or len(self.pool) < 2:
            return None
        settings = OnlineSettings(
            peers=tuple(range(min(len(self.pool), _LATENT_PEERS))),
            repeats=min(_LATENT_PERIODS, self.scores.repeats),
            references=False,
        )
        return online_test(self.trained, settings, self.task, intervals=False).latents


def load_runs(sources: Sequence[str | Path], repeats: int | None) -> list[ReportedRun]:
    """Every source is checked before anything is played."""
    if not sources:
        raise UserError("A report needs at least one run folder.")
    runs = [_load(user_path(source), repeats) for source in sources]
    names = [run.name for run in runs]
    files = [checkpoint.locate(run.source).resolve() for run in runs]
    for number, run in enumerate(runs):
        if files[number] in files[:number]:
            raise UserError(f"{run.source} is given twice.")
        if run.task.name != runs[0].task.name:
            raise UserError(
                f"{runs[0].source} plays {runs[0].task.name}, but {run.source} plays "
                f"{run.task.name}. Their scores share no axes: make a report for each game."
            )
        if names.count(run.name) > 1:
            run.name = str(run.source)
        run.colour = COLOURS[number % len(COLOURS)]
    return runs


def _load(source: Path, repeats: int | None) -> ReportedRun:
    file = checkpoint.locate(source)
    state = checkpoint.read(file)
    trained = Trained.from_state(state, file).seated()
    folder = source if source.is_dir() else RunFolder.holding(file)
    if folder and source.is_file() and not (folder / "metrics.jsonl").exists():
        folder = None
    name = trained.config[RunSettings].exp_name or (folder.resolve().name if folder else file.stem)
    if folder and not source.is_dir():
        name += f" ({file.stem})"
    patience = trained.config[MonitorSettings].early_stop_patience
    stopped_early = bool(patience and state.get("leaderboard", {}).get("misses", 0) >= patience)
    metrics = read_metrics(folder) if folder else []
    task, notes = _task_of(trained), notes_on_inputs(state)
    return ReportedRun(
        name, source, folder, trained, task, metrics, stopped_early, repeats, input_notes=notes
    )


def _task_of(trained: Trained) -> Task:
    """A simulator is not started unless a score is missing."""
    env_name = trained.config[RunSettings].env_name
    if trained.config[GameSettings].allows_copies:
        return trained.task()
    require_named_code(env_name, {})
    return trained.config.task()
