"""Weights & Biases and TensorBoard. Both are imported only when they are asked for."""

import os
import secrets
from pathlib import Path

from environment import UserError
from learning.checkpoint import write_atomically
from learning.config import Config
from learning.monitor.settings import TrackerSettings
from learning.run_settings import RunSettings

WANDB_WAIT_SECONDS = 30.0


class Wandb:
    flag = "--wandb"

    def __init__(self, config: Config, folder: Path, step: int) -> None:
        import wandb

        is_online = wandb.setup().settings.mode in ("online", "shared")
        if is_online and not (wandb.run or wandb.login(prompt=False, verify=False)):
            raise UserError("not logged in. Run `wandb login`, or set WANDB_MODE=offline")
        settings = config[TrackerSettings]
        self._run = wandb.init(
            entity=settings.wandb_user_name,
            project=settings.wandb_project_name or os.environ.get("WANDB_PROJECT", "rapport"),
            name=folder.resolve().name,
            group=config[RunSettings].exp_name,
            notes=settings.wandb_comment,
            config=config.to_dict(),
            allow_val_change=True,
            dir=folder,
            id=_lasting_id(folder / "wandb-id.txt"),
            resume="allow" if is_online else None,
            reinit="create_new",
            settings=wandb.Settings(
                console="off",
                quiet=True,
                init_timeout=WANDB_WAIT_SECONDS,
                finish_timeout=WANDB_WAIT_SECONDS,
            ),
        )
        # wandb's own step only rises, but a run that resumes after a crash repeats some steps.
        self._run.define_metric("*", step_metric="step")

    def log(self, metrics: dict[str, float]) -> None:
        self._run.log(metrics)

    def close(self) -> None:
        self._run.finish()


def _lasting_id(file: Path) -> str:
    if not file.exists():
        write_atomically(file, secrets.token_hex(8).encode())
    return file.read_text().strip()


class TensorBoard:
    flag = "--tensorboard"

    def __init__(self, config: Config, folder: Path, step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # What a crashed run wrote after its last checkpoint is hidden.
        purge_step = step + 1 if step else None
        self._writer = SummaryWriter(folder / "tensorboard", purge_step=purge_step, flush_secs=10)

    def log(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            if name != "step":
                self._writer.add_scalar(name, value, int(metrics["step"]))

    def close(self) -> None:
        self._writer.close()
