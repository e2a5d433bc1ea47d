"""Checkpoints that are chosen by the latest training episodes."""

import numpy as np
import pydantic

from environment import EnvSpec
from environment.common.settings import Share, Weight
from learning.algo.parts import Callback, Part
from learning.metrics import COSTS, LENGTH, RETURN, SUCCESS
from learning.model.costs import CostSettings
from learning.settings import CheckedSettings, Config
from learning.storage.rollout import RolloutStorage


class MilestoneSettings(CheckedSettings):
    """Milestones (checkpoints chosen over --score-window training episodes)"""

    milestones: bool = False
    """Keep best_rew.pt and best_suc.pt, for the highest return and success, and init.pt, the
    slowest policy that succeeds reliably. A curriculum must have reached level 1."""
    milestone_success: Share = 0.98
    """The success that init.pt needs."""
    milestone_cost_price: Weight = 1.0
    """For best_rew.pt, each cost of an episode counts against its return this many times its κ."""
    save_partial_ckpt: int | None = pydantic.Field(None, ge=1, le=100)
    """K: keep partial_N.pt when success first reaches N/K."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not self.milestones:
            self.needs("--milestones", "milestone_success", "milestone_cost_price")
        if not config[CostSettings].costs:
            self.needs("--costs", "milestone_cost_price")


class Milestones(Part, Callback):
    Settings = MilestoneSettings
    settings: MilestoneSettings
    reads_window = True

    def after_update(self, rollout: RolloutStorage) -> None:
        setup, settings = self.setup, self.settings
        if (means := setup.window.means()) is None or setup.level not in (None, 1):
            return
        success = float(means[SUCCESS])
        parts = settings.save_partial_ckpt or 0
        for number in range(1, int(success * parts + 1e-9) + 1):
            setup.nominations[f"partial_{number}"] = 0.0
        if not settings.milestones:
            return
        cost = np.dot(means[COSTS], setup.config[CostSettings].for_each("cost_penalties"))
        setup.nominations["best_rew"] = float(means[RETURN] - settings.milestone_cost_price * cost)
        if "signal/success" in rollout.fields:
            setup.nominations["best_suc"] = success
            if success >= settings.milestone_success:
                setup.nominations["init"] = float(means[LENGTH])
