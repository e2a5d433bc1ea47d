"""How often a run logs, validates and saves, and where else its metrics go."""

import importlib.util
from typing import Annotated, Literal

from environment import EnvSpec, GameSettings
from environment.common.errors import missing_extra
from environment.common.settings import MAX_REPEATS, Count, Limit, Repeats, Weight, Whole
from learning.algo.parts import OBJECTIVES
from learning.config import CheckedSettings, Config


class MonitorSettings(CheckedSettings):
    """Logs, validation and checkpoints (intervals are in environment steps)"""

    log_interval: Count | None = None
    """Steps between lines of metrics.jsonl; by default every rollout."""
    save_interval: Count | None = None
    """Steps between checkpoints that are kept. latest.pt is also written at every validation,
    every five minutes, and at the end."""
    eval_interval: Whole | None = None
    """Steps between evaluations on the validation pool; by default 20 in a run, and 0 for none."""
    eval_episodes: Count | None = None
    """Episodes in a period of evaluation; by default --history-size."""
    validation_repeats: Repeats = 16
    """Periods against each validation peer set."""
    eval_repeats: Annotated[Whole, Limit(MAX_REPEATS)] = 100
    """Periods against each held-out peer set when training ends; 0 skips that and the report.
    At 100, Gymnasium and PettingZoo games get as many as fit in about 100,000 steps. A
    tensor simulator gets at least one in each environment."""
    best_metric: Literal["return", "success"] = "return"
    """The validation score that chooses best.pt and stops a run early."""
    score_window: Count = 500
    """The latest training episodes whose mean steers a curriculum, chooses milestones, and
    chooses best.pt where a simulator has no second instance to validate in."""
    keep_best: Count = 1
    """Above 1, this many of the best checkpoints are kept, as best_STEP.pt."""
    early_stop_patience: Count | None = None
    """Stop after this many validations in a row without improvement."""
    early_stop_min_delta: Weight = 0.0
    """The least rise that counts as improvement."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if self.eval_interval == 0:
            names = ("validation_repeats", "best_metric", "keep_best", "early_stop_patience")
            self.needs("validation (--eval-interval above 0)", *names)
        if not config[GameSettings].allows_copies:
            self.needs("a second simulator to validate in", "validation_repeats")
        elif "score_window" in self.changed():
            readers = (each for each in OBJECTIVES.values() if each.reads_window)
            if not any(each.is_wanted(config, spec) for each in readers):
                self.needs("--curriculum, --milestones or --save-partial-ckpt", "score_window")
        if not self.early_stop_patience:
            self.needs("--early-stop-patience", "early_stop_min_delta")


class TrackerSettings(CheckedSettings):
    """Trackers"""

    wandb: bool | None = None
    """Log to Weights & Biases. Unset, a --wandb-user-name or --wandb-project-name turns it on."""
    wandb_user_name: str | None = None
    """The entity to log to."""
    wandb_project_name: str | None = None
    """The project to log to; by default `rapport`."""
    wandb_comment: str | None = None
    """The run's notes."""
    tensorboard: bool = False
    """Write TensorBoard events to tensorboard/ in the run folder."""
    live_plots: bool = False
    """Keep live.html in the run folder: a plot of every metric, renewed every few seconds."""

    @property
    def uses_wandb(self) -> bool:
        is_named = bool(self.wandb_user_name or self.wandb_project_name)
        return is_named if self.wandb is None else self.wandb

    def check(self, config: Config, spec: EnvSpec) -> None:
        if self.wandb is None and not self.uses_wandb:
            self.needs("--wandb", "wandb_comment")
        self.require_extras()

    def require_extras(self) -> None:
        if self.tensorboard and not importlib.util.find_spec("tensorboard"):
            raise missing_extra("--tensorboard", "tensorboard", "tensorboard")
