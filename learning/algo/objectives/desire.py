"""Training on the reward that the peer would like."""

from torch import Tensor

from environment import EnvSpec, GameSettings
from environment.common.settings import Share, Whole
from learning.algo.objective import OBJECTIVES, Objective
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.schedules import ramp
from learning.storage.rollout import RolloutStorage


class DesireSettings(CheckedSettings):
    """Desire-shaped reward"""

    desire_share: Share | None = None
    """The share of the training reward that pays only for what the peer wants. By default 1 in
    individual training and self-play, where the game has desires, and otherwise 0."""
    desire_ramp_steps: Whole = 0
    """The share rises from zero over this many steps."""

    def share(self, config: Config) -> float:
        has_one_desire = config[ModeSettings].individual or config[GameSettings].multi_agent > 1
        return float(has_one_desire) if self.desire_share is None else self.desire_share

    def check(self, config: Config, spec: EnvSpec) -> None:
        if "desire_reward" not in spec.signals:
            self.needs("a game with desires, such as Overcooked")
        config[ModeSettings].needs_reward(self)
        if not self.share(config):
            self.needs("a --desire-share above 0", "desire_ramp_steps")


@OBJECTIVES.register("desire")
class DesireReward(Objective):
    Settings = DesireSettings
    settings: DesireSettings

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return "desire_reward" in spec.signals and config[DesireSettings].share(config) > 0

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        length = self.settings.desire_ramp_steps
        risen = ramp(self.setup.step, length, 0, 1) if length else 1
        share = risen * self.settings.share(self.setup.config)
        self.setup.tally.add("reward/desire_share", share)
        return reward + share * (rollout["signal/desire_reward"] - rollout["reward"])
