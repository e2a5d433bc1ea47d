"""Other places that metrics go to: Weights & Biases, TensorBoard and live plots. Each library is
imported only when it is asked for, and a tracker that fails is dropped with a warning."""

import contextlib
import importlib
import math
import os
import secrets
from pathlib import Path
from typing import Any, cast

from environment import UserError
from environment.common.output import warn
from learning.config.monitoring import TrackerSettings
from learning.files.checkpoint import write_atomically
from learning.monitor.live_plots import LivePlots
from learning.settings import Config, RunSettings

WANDB_WAIT_SECONDS = 30.0


class Wandb:
    flag = "--wandb"

    def __init__(self, config: Config, folder: Path, step: int) -> None:
        import wandb

        is_online = wandb.setup().settings.mode in ("online", "shared")
        if is_online and not (wandb.run or wandb.login(prompt=False, verify=False)):
            raise UserError("not logged in. Run `wandb login`, or set WANDB_MODE=offline")
        settings = config[TrackerSettings]
        id_file, project_file = folder / "wandb-id.txt", folder / "wandb-project.txt"
        entity, _, project = _stored(project_file).rpartition("/")
        self._run = wandb.init(
            entity=settings.wandb_user_name or entity or None,
            project=settings.wandb_project_name or project or os.getenv("WANDB_PROJECT", "rapport"),
            name=folder.resolve().name,
            group=config[RunSettings].exp_name,
            notes=settings.wandb_comment,
            config=config.to_dict(),
            allow_val_change=True,
            dir=folder,
            id=_stored(id_file) or secrets.token_hex(8),
            # Offline, this is noted for the sync, which would otherwise replace the earlier parts.
            resume="allow" if is_online or _stored(id_file) else None,
            reinit="create_new",
            settings=wandb.Settings(
                console="off",
                quiet=True,
                init_timeout=WANDB_WAIT_SECONDS,
                finish_timeout=WANDB_WAIT_SECONDS,
            ),
        )
        # What wandb chose is stored, since a sweep overrules what it was asked for.
        if not self._run.disabled:
            write_atomically(id_file, self._run.id.encode())
            write_atomically(project_file, f"{self._run.entity}/{self._run.project}".encode())
        # wandb's own step only rises, but a run that resumes after a crash repeats some steps.
        self._run.define_metric("*", step_metric="step")

    def log(self, metrics: dict[str, float]) -> None:
        self._run.log(metrics)

    def close(self) -> None:
        self._run.finish()


def _stored(file: Path) -> str:
    return file.read_text(encoding="utf-8").strip() if file.exists() else ""


class TensorBoard:
    flag = "--tensorboard"

    def __init__(self, config: Config, folder: Path, step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # What a crashed run wrote after its last checkpoint is hidden.
        self._writer = SummaryWriter(folder / "tensorboard", purge_step=step + 1, flush_secs=10)
        # TensorBoard ignores the first such mark in a folder, and older runs began without one.
        events = importlib.import_module("tensorboard.compat.proto.event_pb2")
        restart = events.Event(session_log=events.SessionLog(status=events.SessionLog.START))
        cast(Any, self._writer.file_writer).add_event(restart, step + 1)

    def log(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if name != "step":
                self._writer.add_scalar(name, value, int(metrics["step"]))

    def close(self) -> None:
        self._writer.close()


Tracker = LivePlots | TensorBoard | Wandb


class Trackers:
    def __init__(self, config: Config, folder: Path, step: int) -> None:
        """`step` is where the run starts or continues."""
        settings = config[TrackerSettings]
        wanted: dict[type[Tracker], bool] = {
            Wandb: settings.uses_wandb,
            TensorBoard: settings.tensorboard,
            LivePlots: settings.live_plots,
        }
        self._trackers: list[Tracker] = []
        for kind in (kind for kind, is_wanted in wanted.items() if is_wanted):
            try:
                self._trackers.append(kind(config, folder, step))
            except Exception as error:
                _warn_of(kind, error)

    def log(self, metrics: dict[str, float]) -> None:
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        for tracker in list(self._trackers):
            try:
                tracker.log(finite)
            except Exception as error:
                _warn_of(type(tracker), error)
                self._trackers.remove(tracker)
                with contextlib.suppress(Exception):
                    tracker.close()

    def close(self) -> None:
        while self._trackers:
            tracker = self._trackers.pop()
            try:
                tracker.close()
            except Exception as error:
                _warn_of(type(tracker), error)


def _warn_of(kind: type[Tracker], error: Exception) -> None:
    cause = str(error).strip().rstrip(".") or type(error).__name__
    warn(f"{kind.flag} is turned off: {cause}. Training and metrics.jsonl are not affected.")
