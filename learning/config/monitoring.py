"""The settings of logging, validation and saving, and the size of the tests that they ask for."""

import importlib.util
from typing import Annotated, Literal

from environment import EnvSpec, GameSettings, Pools, UserError
from environment.common.errors import missing_extra
from environment.common.settings import MAX_REPEATS, Count, Limit, Repeats, Weight, Whole
from learning.algo.callbacks.curriculum import CurriculumSettings
from learning.algo.parts import OBJECTIVES
from learning.model.encoder.batched import EncoderSettings
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.history import HistorySettings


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
            config[CurriculumSettings].require_one_level("score_window")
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


MOST_EPISODES, MOST_TABLE_CELLS, MOST_PERIODS = 10_000, 2_000_000, 100_000_000


def require_playable(peers: int, episodes: int, repeats: int, flags: tuple[str, str]) -> None:
    """`flags` are those that set the episodes and the repeats."""
    if episodes > (most := min(MOST_EPISODES, MOST_TABLE_CELLS // peers)):
        raise UserError(
            f"{flags[0]}: in evaluation with these peers a period can have {most:,} at most, "
            f"not {episodes:,} episodes."
        )
    if repeats > (most := MOST_PERIODS // peers):
        raise UserError(f"{flags[1]}: with {peers:,} peer sets the limit is {most:,}.")


def check_evaluations(config: Config, pools: Pools | None = None) -> None:
    """Refuse a validation or a final test that is too large. Without `pools`, for any peers."""
    monitor, game, pools = config[MonitorSettings], config[GameSettings], pools or Pools()
    episodes = monitor.eval_episodes or config[HistorySettings].history_size
    source = "--eval-episodes" + ("" if monitor.eval_episodes else " (by default --history-size)")
    is_self_play = game.multi_agent > 1
    has_own_networks = len(pools.train) > 1 or game.opponent_id is not None
    is_best_response = config[EncoderSettings].knows_peer or (
        config[ModeSettings].individual and has_own_networks and not is_self_play
    )
    if monitor.eval_interval != 0 and game.allows_copies:
        peers = 1 if is_self_play else len(pools.train if is_best_response else pools.validation)
        flags = source, "--validation-repeats"
        require_playable(peers, episodes, monitor.validation_repeats, flags)
    if monitor.eval_repeats:
        peers = len(pools.train if is_best_response else pools.eval)
        require_playable(peers, episodes, monitor.eval_repeats, (source, "--eval-repeats"))
