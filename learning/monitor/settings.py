"""How often a run logs, validates and saves, and where else its metrics go."""

from typing import Literal

from environment import EnvSpec, UserError
from environment.common.settings import Count, Weight, Whole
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
    validation_repeats: Count = 16
    """Periods against each validation peer set."""
    eval_repeats: Whole = 100
    """Periods against each held-out peer set when training ends; 0 skips that and the report."""
    best_metric: Literal["return", "success"] = "return"
    """The validation score that chooses best.pt and stops a run early."""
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
        if not self.early_stop_patience:
            self.needs("--early-stop-patience", "early_stop_min_delta")
        if self.best_metric == "success" and "success" not in spec.signals:
            raise UserError("--best-metric success: this environment reports no success.")


class TrackerSettings(CheckedSettings):
    """Trackers"""

    wandb: bool = False
    """Log to Weights & Biases. A --wandb-user-name or --wandb-project-name also turns this on."""
    wandb_user_name: str | None = None
    """The entity to log to."""
    wandb_project_name: str | None = None
    """The project to log to; by default `rapport`."""
    wandb_comment: str | None = None
    """The run's notes."""

    @property
    def uses_wandb(self) -> bool:
        return bool(self.wandb or self.wandb_user_name or self.wandb_project_name)
