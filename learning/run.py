"""The training loop: update, validate, log and save, until done or told to stop."""

import dataclasses
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

from environment import Task, UserError
from environment.common.errors import MissingSignal, exits_as_errors
from environment.common.global_random import global_generators_kept
from environment.common.paths import user_path
from learning.acting.network_peer import check_network_peers
from learning.algo.parts import Callback
from learning.algo.schedules import crossed
from learning.checkpoints.resuming import plan_resume, read_run
from learning.checkpoints.run_folder import RunFolder, read_metrics
from learning.checkpoints.trained import Trained
from learning.config.input_files import fingerprints, follow_moves, replaced, require_unchanged
from learning.config.monitoring import MonitorSettings
from learning.files import checkpoint
from learning.files.folder_lock import FolderLost
from learning.metrics import RETURN, SUCCESS
from learning.monitor.leaderboard import Leaderboard
from learning.monitor.progress import Progress
from learning.monitor.stop_signals import StopSignals
from learning.monitor.trackers import Trackers
from learning.settings import Config, RunSettings
from learning.trainer import Trainer

VALIDATIONS_IN_A_RUN = 20
SECONDS_BETWEEN_SAVES = 300

Validate = Callable[[Trained, Task], dict[str, float]]
"""Scores on the validation pool: `return`, and `success` where the game has it."""


class Run:
    """A trainer and its folder. Use `Run.start` or `Run.resume` in a `with` statement."""

    def __init__(self, trainer: Trainer, folder: RunFolder, saved: dict[str, Any] | None) -> None:
        self.trainer, self.folder, self.config = trainer, folder, trainer.config
        self.settings = self.config[MonitorSettings]
        self.leaderboard = Leaderboard(**saved["leaderboard"]) if saved else Leaderboard()
        self.elapsed: float = saved["elapsed"] if saved else 0.0
        self.stopped_by: int | None = None
        """The signal that ended `train`, if one did."""
        known = saved.get("inputs") if saved else None
        self._inputs = known or fingerprints(self.config.to_dict())
        self._logged = trainer.step, self.elapsed
        self._saved_at = self.elapsed

    @classmethod
    def start(cls, config: Config, path: str | Path | None = None) -> Self:
        """A new run in `path`, or in a fresh folder under runs/."""
        path = user_path(path) if path else None
        if path:
            RunFolder.require_unused(path)
        with ExitStack() as undo:
            trainer = _open_trainer(undo, config, None)
            folder = RunFolder(path or RunFolder.claim_default_path(config), is_new=True)
            undo.callback(folder.close)
            run = cls(trainer, folder, None)
            run._begin([], [])
            undo.pop_all()
        if config.dropped:
            print(config.describe_dropped(), flush=True)
        return run

    @classmethod
    def resume(cls, source: str | Path, path: str | Path | None = None, **changes: Any) -> Self:
        """Continue a run's latest checkpoint in place, or any checkpoint in a new folder."""
        file, path = checkpoint.locate(source), user_path(path) if path else None
        home = RunFolder.holding(file)
        with ExitStack() as undo:
            folder = None
            if path and not (home and path.resolve() == home.resolve()):
                RunFolder.require_unused(path)
            elif home and file.name == "latest.pt":
                # Locked before it is read, or a run that is just ending would be set back.
                folder = undo.enter_context(closing(RunFolder(home)))
            else:
                read_run(file)
                raise UserError(
                    f"Resuming from {file.name} needs a new --run-dir, so that nothing later "
                    "is lost."
                )
            config, saved, moves = plan_resume(file, changes)
            trainer = _open_trainer(undo, config, saved)
            log = read_metrics(home) if home and (home / "metrics.jsonl").exists() else []
            if folder:
                follow_moves(folder.path, moves)
            else:
                assert path
                folder = undo.enter_context(closing(RunFolder(path, is_new=True)))
            run, names = cls(trainer, folder, saved), []
            run.leaderboard.records = {
                name: score
                for name, score in run.leaderboard.records.items()
                if (folder.checkpoints / f"{name}.pt").exists()
            }
            if not (folder.checkpoints / "best.pt").exists():
                run.leaderboard.keep_only(trainer.step)
                names = run._best_names()
            run._begin(names, (line for line in log if line["step"] <= trainer.step))
            undo.pop_all()
        return run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with closing(self.folder):
            self.trainer.close()

    @property
    def is_out_of_patience(self) -> bool:
        patience = self.settings.early_stop_patience
        return patience is not None and self.leaderboard.misses >= patience

    @exits_as_errors()
    def train(self, validate: Validate | None = None, callbacks: Iterable[Callback] = ()) -> None:
        """Update until --num-env-steps, unless patience, a signal or a callback ends it sooner."""
        own = self.trainer.callbacks
        self.trainer.callbacks = [*own, *callbacks]
        try:
            for callback in self.trainer.callbacks:
                callback.on_start(self)
            self._train(validate)
            for callback in self.trainer.callbacks:
                callback.on_end(self)
        finally:
            self.trainer.callbacks = own

    def _train(self, validate: Validate | None) -> None:
        trainer, settings = self.trainer, self.settings
        total = self.config[RunSettings].num_env_steps
        eval_interval = settings.eval_interval
        if eval_interval is None:
            eval_interval = max(total // VALIDATIONS_IN_A_RUN, 1)
        with (
            closing(Trackers(self.config, self.folder.path, trainer.step)) as trackers,
            StopSignals() as signals,
            closing(Progress(trainer.step, trainer.last_step)) as progress,
        ):
            started = time.monotonic() - self.elapsed
            while trainer.step < total and not (self.is_out_of_patience or signals.received):
                before = trainer.step
                self._update()
                step, is_last = trainer.step, trainer.step >= total
                scores, metrics = {}, {}
                is_due = bool(eval_interval) and (is_last or crossed(before, step, eval_interval))
                has_lost_inputs = bool(replaced(self._inputs))
                if validate and is_due and trainer.setup.step and not has_lost_inputs:
                    scores = self._validate(validate)
                self.elapsed = time.monotonic() - started
                if scores or is_last or crossed(before, step, settings.log_interval or 1):
                    metrics = self._log(scores)
                    trackers.log(metrics)
                progress.show(step, metrics, trainer.last_step)
                self._save_what_is_due(
                    before, is_latest_due=bool(scores) or (is_due and not trainer.setup.step)
                )
                if has_lost_inputs:
                    self._save([])
                    require_unchanged(self._inputs)
                if False in [each.on_update(self, metrics) for each in trainer.callbacks]:
                    break
            self._save([])
            self.stopped_by = signals.received

    def _update(self) -> None:
        """A missing signal may show only now. It must cost neither the folder nor any training."""
        before = self.trainer.step
        try:
            self.trainer.update()
        except MissingSignal as error:
            if not before:
                self.folder.discard()
                raise FolderLost(str(error)) from None
            if self.trainer.step > before:
                self._save([])
            raise

    def _begin(self, names: list[str], log: Iterable[dict[str, Any]]) -> None:
        # After a crash here, a new folder is unused or can be resumed, and in an old one
        # config.yaml reads as the changes that were asked for.
        if (self.folder.checkpoints / "latest.pt").exists():
            self.folder.write_config(self.config)
            self._save(names)
        else:
            self._save(names)
            self.folder.write_config(self.config)
        self.folder.write_metrics(log)

    def _validate(self, validate: Validate) -> dict[str, float]:
        if not self.trainer.task.allows_copies:
            return self._rank_by_training()
        # Training's random numbers must not depend on how often it is evaluated.
        with global_generators_kept():
            scores = validate(self.trainer.trained(), self.trainer.task)
        # An outside environment that reported no success had none.
        score = scores.get(self.settings.best_metric, 0.0)
        self.leaderboard.enter(score, self.trainer.step, self.settings)
        return {f"validation/{name}": score for name, score in scores.items()}

    def _rank_by_training(self) -> dict[str, float]:
        """For a simulator whose only instance is busy training."""
        means = self.trainer.setup.window.means(partial=True)
        if means is None or self.trainer.was_rolled_back:
            return {}
        scores = {"return": float(means[RETURN]), "success": float(means[SUCCESS])}
        self.leaderboard.enter(scores[self.settings.best_metric], self.trainer.step, self.settings)
        return {f"window/{self.settings.best_metric}": scores[self.settings.best_metric]}

    def _log(self, scores: dict[str, float]) -> dict[str, float]:
        step, (last_step, last_time) = self.trainer.step, self._logged
        speed = (step - last_step) / max(self.elapsed - last_time, 1e-9)
        metrics = {"step": step, "time/elapsed": self.elapsed, "time/fps": speed}
        metrics |= self.trainer.setup.logger.take() | scores
        self.folder.append_metrics(metrics)
        self._logged = step, self.elapsed
        return metrics

    def _best_names(self) -> list[str]:
        step, best = self.trainer.step, self.leaderboard.steps
        names = ["best"] if step in best[:1] else []
        return [*names, f"best_{step}"] if step in best and self.settings.keep_best > 1 else names

    def _save_what_is_due(self, before: int, is_latest_due: bool) -> None:
        step, names = self.trainer.step, self._best_names()
        names += self.leaderboard.new_records(self.trainer.setup.nominations)
        for name, state in self.trainer.algorithm.take_files().items():
            content = checkpoint.serialise(state, "data set")
            checkpoint.write_atomically(self.folder.path / name, content)
        if crossed(before, step, self.settings.save_interval):
            names.append(f"step_{step}")
        if names or is_latest_due or self.elapsed - self._saved_at > SECONDS_BETWEEN_SAVES:
            self._save(names)
        if f"best_{step}" in names:
            for file in self.folder.checkpoints.glob("best_*.pt"):
                if file.stem[5:].isdigit() and int(file.stem[5:]) not in self.leaderboard.steps:
                    with suppress(OSError):  # On Windows, a reader keeps it until the next time.
                        file.unlink()

    def _save(self, names: list[str]) -> None:
        own = {"leaderboard": dataclasses.asdict(self.leaderboard), "elapsed": self.elapsed}
        own["inputs"] = self._inputs
        self.folder.save(self.trainer.state_dict() | own, [*names, "latest"])
        self._saved_at = self.elapsed


@exits_as_errors()
def _open_trainer(undo: ExitStack, config: Config, saved: dict[str, Any] | None) -> Trainer:
    trainer = undo.enter_context(closing(Trainer(config, saved)))
    trainer.task.notes += check_network_peers(trainer.task)
    return trainer
