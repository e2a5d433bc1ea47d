"""A level of difficulty that follows the agent's success."""

from typing import Annotated

import pydantic
import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.errors import NoEffect
from environment.common.settings import Count, Share, flag
from learning.algo.callbacks.milestones import MilestoneSettings
from learning.algo.parts import (
    Callback,
    Part,
    Setup,
)
from learning.metrics import SUCCESS
from learning.settings import CheckedSettings, Config
from learning.storage.rollout import RolloutStorage


class CurriculumSettings(CheckedSettings):
    """Curriculum"""

    curriculum: bool = False
    """Train at a level from 0 to 1 that follows success. Scores are always taken at level 1."""
    curriculum_start: Share = 0.0
    """The first level."""
    curriculum_min: Share = 0.0
    """The lowest level."""
    curriculum_per_env: bool = False
    """Each environment has a level of its own, which its own successes raise and failures lower."""
    curriculum_success: Share = 0.9
    """The success over --score-window episodes that raises the level; less lowers it."""
    curriculum_hold: Count = 10
    """The updates in a row that must agree before the level moves. With --curriculum-per-env, the
    episodes in a row."""
    curriculum_step: Annotated[float, pydantic.Field(gt=0, le=1)] = 0.03
    """How far it then moves."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not spec.has_levels:
            self.needs("an environment with levels (one of your own needs a set_level method)")
        if not self.curriculum:
            self.needs("--curriculum")
        if self.curriculum_start < self.curriculum_min:
            raise NoEffect("curriculum_min", "--curriculum-min cannot be above --curriculum-start.")
        if not spec.has_env_levels or spec.learning_seats:
            self.needs("a game with set_env_levels, outside self-play", "curriculum_per_env")
        for name in ("curriculum_success", "milestones", "save_partial_ckpt"):
            if name in (*self.changed(), *config[MilestoneSettings].changed()):
                self.require_one_level(name)

    def require_one_level(self, name: str) -> None:
        """For the setting `name`. A built-in recipe's levels for each environment give way."""
        if self.curriculum_per_env:
            message = f"--curriculum-per-env cannot go with {flag(name)}, which needs one level."
            raise NoEffect("curriculum_per_env", message)


class Curriculum(Part, Callback):
    Settings = CurriculumSettings
    settings: CurriculumSettings
    reads_window = True
    streak: Tensor
    """Updates in a row at or above the threshold; negative for those below it. With
    --curriculum-per-env it counts episodes, and is [rows] like `began_at`."""
    began_at: Tensor
    """The level at which each environment's episode began."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("streak", torch.tensor(0))
        setup.level = setup.kept.setdefault("level", self.settings.curriculum_start)
        if self.settings.curriculum_per_env:
            levels = torch.full((setup.num_rows,), setup.level, dtype=torch.float64)
            self.register_buffer("began_at", levels.clone())
            self.streak = torch.zeros(setup.num_rows, dtype=torch.long)
            # Not a buffer, which would be replaced as the part moves to a GPU.
            levels = setup.kept.get("env_levels", levels).clone()
            setup.env_levels = setup.kept["env_levels"] = levels

    def after_update(self, rollout: RolloutStorage) -> None:
        setup, settings = self.setup, self.settings
        if setup.env_levels is not None:
            self._move_each(setup.env_levels, rollout)
            return
        assert setup.level is not None
        setup.logger.add("curriculum/level", setup.level)
        if (means := setup.window.means()) is None:
            return
        direction = 1 if means[SUCCESS] >= settings.curriculum_success else -1
        level = self._judge(setup.level, self.streak, direction)
        if level != setup.level:
            # Episodes of one level say nothing of the next.
            setup.window.clear()
        setup.level = setup.kept["level"] = level

    def _move_each(self, levels: Tensor, rollout: RolloutStorage) -> None:
        """An episode counts only if it began at the level that its environment has now."""
        played, began_at, done = levels.clone(), self.began_at, rollout["done"]
        self.setup.logger.add("curriculum/level", float(played.mean()))
        if not done.any():
            return
        won = rollout.signal("success", "--curriculum-per-env")[done] > 0.5
        for row, has_won in zip(done.nonzero()[:, 1].tolist(), won.tolist(), strict=True):
            if float(began_at[row]) == float(levels[row]):
                direction = 1 if has_won else -1
                levels[row] = self._judge(float(levels[row]), self.streak[row], direction)
            began_at[row] = played[row]

    def _judge(self, level: float, streak: Tensor, direction: int) -> float:
        """The level after one more verdict of ±1. The scalar `streak` is updated in place."""
        settings = self.settings
        length = max(int(streak) * direction, 0) + 1
        streak.fill_(direction * (length % settings.curriculum_hold))
        if length < settings.curriculum_hold:
            return level
        moved = level + direction * settings.curriculum_step
        return float(round(min(max(moved, settings.curriculum_min), 1), 9))
