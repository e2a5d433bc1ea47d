"""A level of difficulty that follows the agent's success."""

from typing import Annotated

import pydantic
import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Count, Share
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
    curriculum_success: Share = 0.9
    """The success over --score-window episodes that raises the level; less lowers it."""
    curriculum_hold: Count = 10
    """The updates in a row that must agree before the level moves."""
    curriculum_step: Annotated[float, pydantic.Field(gt=0, le=1)] = 0.03
    """How far it then moves."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not spec.has_levels:
            self.needs("an environment with levels (one of your own needs a set_level method)")
        if not self.curriculum:
            self.needs("--curriculum")


class Curriculum(Part, Callback):
    Settings = CurriculumSettings
    settings: CurriculumSettings
    reads_window = True
    streak: Tensor
    """Updates in a row at or above the threshold; negative for those below it."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("streak", torch.tensor(0))
        setup.level = setup.kept.setdefault("level", self.settings.curriculum_start)

    def after_update(self, rollout: RolloutStorage) -> None:
        setup, settings = self.setup, self.settings
        assert setup.level is not None
        setup.logger.add("curriculum/level", setup.level)
        if (means := setup.window.means()) is None:
            return
        direction = 1 if means[SUCCESS] >= settings.curriculum_success else -1
        streak = max(int(self.streak) * direction, 0) + 1
        self.streak.fill_(direction * (streak % settings.curriculum_hold))
        if streak == settings.curriculum_hold:
            level = round(min(max(setup.level + direction * settings.curriculum_step, 0), 1), 9)
            if level != setup.level:
                # Episodes of one level say nothing of the next.
                setup.window.clear()
            setup.level = setup.kept["level"] = float(level)
