"""A run as one stage of a pipeline that can be started again."""

from pathlib import Path

from environment import UserError
from environment.common.settings import flag
from evaluation.training import conclude, validate
from learning import Config, Run
from learning.configuration import CHANGEABLE_ON_RESUME
from learning.monitor.settings import MonitorSettings
from learning.trained import Trained


def run_stage(config: Config, folder: Path, plugins: list[str]) -> int | None:
    """Train in `folder`, going on from what is there. Gives the signal that stopped it, if any."""
    with open_stage(config, folder) as run:
        run.train(validate)
        if not run.stopped_by and config[MonitorSettings].eval_repeats:
            conclude(run.trainer.trained(), run.trainer.task, folder, plugins)
        return run.stopped_by


def open_stage(config: Config, folder: Path) -> Run:
    """A new run, or the one in `folder` if it has the same settings."""
    if not (folder / "checkpoints" / "latest.pt").exists():
        return Run.start(config, folder)
    wanted, saved = config.to_dict(), Trained.load(folder).config.to_dict()
    for name, value in wanted.items():
        if name not in CHANGEABLE_ON_RESUME and saved.get(name) != value:
            raise UserError(
                f"{folder} was started with another {flag(name)}: choose a new --run-dir."
            )
    return Run.resume(folder, **{name: wanted[name] for name in CHANGEABLE_ON_RESUME})
