"""Other places that metrics go to. One that fails is dropped with a warning."""

import contextlib
import math
from pathlib import Path

from learning.config import Config
from learning.monitor.live_plots import LivePlots
from learning.monitor.progress import warn
from learning.monitor.services import TensorBoard, Wandb
from learning.monitor.settings import TrackerSettings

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
