"""The training loop: update, validate, log and save, until done or told to stop."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch

from environment import Task, UserError
from learning import checkpoint
from learning.config import Config
from learning.configuration import restore_config
from learning.monitor.leaderboard import Leaderboard
from learning.monitor.progress import Progress
from learning.monitor.settings import MonitorSettings
from learning.monitor.stop_signals import StopSignals
from learning.monitor.trackers import Trackers
from learning.plugins import require_named_code
from learning.run_folder import RunFolder, read_metrics
from learning.run_settings import RunSettings
from learning.schedules import crossed
from learning.trained import Trained
from learning.trainer import Trainer

VALIDATIONS_IN_A_RUN = 20
SECONDS_BETWEEN_SAVES = 300
CHANGEABLE_ON_RESUME = ("num_env_steps", "threads", "cuda", "early_stop_patience")

Validate = Callable[[Trained, Task], dict[str, float]]
"""Scores on the validation pool: `return`, and `success` where the game has it."""


class Run:
    """A trainer and its folder. Use `Run.start` or `Run.resume` in a `with` statement."""

    def __init__(self, config: Config, path: Path, saved: dict[str, Any] | None = None) -> None:
        with contextlib.ExitStack() as stack:
            self.trainer = stack.enter_context(contextlib.closing(Trainer(config, saved)))
            self.folder = stack.enter_context(contextlib.closing(RunFolder(path)))
            self._open = stack.pop_all()
        self.config, self.settings = config, config[MonitorSettings]
        self.leaderboard = Leaderboard(**saved["leaderboard"]) if saved else Leaderboard()
        self.elapsed: float = saved["elapsed"] if saved else 0.0
        self.stopped_by: int | None = None
        """The signal that ended `train`, if one did."""
        self._logged = self.trainer.step, self.elapsed
        self._saved_at = self.elapsed

    @classmethod
    def start(cls, config: Config, path: str | Path | None = None) -> Self:
        path = Path(path).expanduser() if path else RunFolder.default_path(config)
        RunFolder.require_unused(path)
        run = cls(config, path)
        run.folder.write_metrics([])
        run._save([])
        run.folder.write_config(config)
        return run

    @classmethod
    def resume(cls, source: str | Path, path: str | Path | None = None, **changes: Any) -> Self:
        """Continue a run's latest checkpoint in place, or any checkpoint in a new folder."""
        if fixed := sorted(set(changes) - set(CHANGEABLE_ON_RESUME)):
            raise UserError(
                f"A resumed run keeps its settings, so {fixed[0]} cannot change. For new settings "
                "with these weights, use --init-from."
            )
        file = checkpoint.locate(source)
        saved = checkpoint.read(file)
        require_named_code(saved["config"]["env_name"], saved["config"])
        config = restore_config(saved["config"] | changes)
        home = file.parent.parent if file.parent.name == "checkpoints" else None
        if path is not None and (home is None or Path(path).resolve() != home.resolve()):
            RunFolder.require_unused(Path(path))
        elif home is None or file.name != "latest.pt":
            raise UserError(
                f"Resuming from {file.name} needs a new --run-dir, so that nothing later is lost."
            )
        log = read_metrics(home) if home and (home / "metrics.jsonl").exists() else []
        run = cls(config, Path(path or home or ""), saved)
        if not (run.folder.checkpoints / "best.pt").exists():
            run.leaderboard = Leaderboard()
        run.folder.write_metrics(line for line in log if line["step"] <= saved["step"])
        run._save([])
        run.folder.write_config(config)
        return run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    @property
    def is_out_of_patience(self) -> bool:
        patience = self.settings.early_stop_patience
        return patience is not None and self.leaderboard.misses >= patience

    def train(self, validate: Validate | None = None) -> None:
        trainer, settings = self.trainer, self.settings
        total = self.config[RunSettings].num_env_steps
        eval_interval = settings.eval_interval
        if eval_interval is None:
            eval_interval = max(total // VALIDATIONS_IN_A_RUN, 1)
        last_step = max(-(-total // trainer.rollout_size) * trainer.rollout_size, trainer.step)
        with (
            contextlib.closing(Trackers(self.config, self.folder.path)) as trackers,
            StopSignals() as signals,
            contextlib.closing(Progress(trainer.step, last_step)) as progress,
        ):
            started = time.monotonic() - self.elapsed
            while trainer.step < total and not (self.is_out_of_patience or signals.received):
                before = trainer.step
                trainer.update()
                step, is_last = trainer.step, trainer.step >= total
                scores, metrics = {}, {}
                if validate and eval_interval and (is_last or crossed(before, step, eval_interval)):
                    scores = self._validate(validate)
                self.elapsed = time.monotonic() - started
                if scores or is_last or crossed(before, step, settings.log_interval or 1):
                    metrics = self._log(scores)
                    trackers.log(metrics)
                progress.show(step, metrics)
                self._save_what_is_due(before, validated=bool(scores))
            self._save([])
            self.stopped_by = signals.received

    def _validate(self, validate: Validate) -> dict[str, float]:
        device = self.trainer.policy.device
        # Training's random numbers must not depend on how often it is evaluated.
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            scores = validate(self.trainer.trained(), self.trainer.task)
        self.leaderboard.enter(scores[self.settings.best_metric], self.trainer.step, self.settings)
        return {f"validation/{name}": score for name, score in scores.items()}

    def _log(self, scores: dict[str, float]) -> dict[str, float]:
        step, (last_step, last_time) = self.trainer.step, self._logged
        speed = (step - last_step) / max(self.elapsed - last_time, 1e-9)
        metrics = {"step": step, "time/elapsed": self.elapsed, "time/fps": speed}
        metrics |= self.trainer.setup.tally.take() | scores
        self.folder.append_metrics(metrics)
        self._logged = step, self.elapsed
        return metrics

    def _save_what_is_due(self, before: int, validated: bool) -> None:
        step, best, names = self.trainer.step, self.leaderboard.steps, []
        for name, state in self.trainer.algorithm.take_files().items():
            content = checkpoint.serialise(state, "data set")
            checkpoint.write_atomically(self.folder.path / name, content)
        if crossed(before, step, self.settings.save_interval):
            names.append(f"step_{step}")
        if step in best[:1]:
            names.append("best")
        if step in best and self.settings.keep_best > 1:
            names.append(f"best_{step}")
        if names or validated or self.elapsed - self._saved_at > SECONDS_BETWEEN_SAVES:
            self._save(names)
        if f"best_{step}" in names:
            for file in self.folder.checkpoints.glob("best_*.pt"):
                if file.stem[5:].isdigit() and int(file.stem[5:]) not in best:
                    file.unlink()

    def _save(self, names: list[str]) -> None:
        own = {"leaderboard": dataclasses.asdict(self.leaderboard), "elapsed": self.elapsed}
        self.folder.save(self.trainer.state_dict() | own, [*names, "latest"])
        self._saved_at = self.elapsed
