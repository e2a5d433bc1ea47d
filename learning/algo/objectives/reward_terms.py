"""Adding the environment's other numbers to the training reward, by weights that change."""

from torch import Tensor

from environment import EnvSpec, UserError
from environment.common.settings import Count
from learning.algo.objective import OBJECTIVES, Objective
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.schedules import ramp
from learning.storage.rollout import RolloutStorage


class RewardTermSettings(CheckedSettings):
    """Reward terms (reported returns leave them out)"""

    reward_terms: tuple[str, ...] = ()
    """Signals, or keys of `info`, to add to the training reward."""
    reward_weights: tuple[float, ...] = ()
    """Their weights at the start, one for each."""
    reward_weights_final: tuple[float, ...] = ()
    """Their weights at the end of --reward-weight-steps, if they change."""
    reward_weight_steps: Count | None = None
    """The steps over which they move in a straight line; by default the whole run."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        config[ModeSettings].needs_reward(self)
        if not self.reward_terms:
            self.needs("--reward-terms")
        if not self.reward_weights_final:
            self.needs("--reward-weights-final", "reward_weight_steps")
        count = len(self.reward_terms)
        if len(self.reward_weights) != count or len(self.reward_weights_final) not in (0, count):
            raise UserError(
                f"--reward-weights, and --reward-weights-final if it is given, take one value for "
                f"each of the {count} --reward-terms."
            )


@OBJECTIVES.register("reward_terms")
class RewardTerms(Objective):
    Settings = RewardTermSettings
    settings: RewardTermSettings

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        settings, setup = self.settings, self.setup
        length = settings.reward_weight_steps or setup.total_steps
        ends = settings.reward_weights_final or settings.reward_weights
        terms = zip(settings.reward_terms, settings.reward_weights, ends, strict=True)
        for name, start, end in terms:
            weight = ramp(setup.step, length, start, end)
            setup.tally.add(f"reward_weight/{name}", weight)
            reward = reward + weight * rollout.signal(name, "--reward-terms")
        return reward
