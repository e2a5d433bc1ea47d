"""Imitating a teacher that the game brings along."""

from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Count, Weight
from learning.algo.base import ALGORITHMS
from learning.algo.objective import OBJECTIVES, Objective
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.policy import Pass
from learning.run_settings import RunSettings
from learning.schedules import ramp


class AdviceSettings(CheckedSettings):
    """Advice"""

    advice_coef: Weight = 0.0
    """Weight of the cross-entropy against the action that the game's teacher advises."""
    advice_decay_steps: Count | None = None
    """The weight falls linearly to zero over this many steps."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if "advice" not in spec.signals or len(spec.action.choices) != 1:
            self.needs("a game that gives advice on a Discrete action, such as Overcooked")
        if spec.learning_seats:
            self.needs("--multi-agent 1")
        outputs = ALGORITHMS[config[RunSettings].algo].outputs(config)
        if outputs.greedy or outputs.uniform or config[ModeSettings].from_best_responses:
            self.needs("--algo ppo")
        if not self.advice_coef:
            self.needs("--advice-coef")


@OBJECTIVES.register("advice")
class Advice(Objective):
    Settings = AdviceSettings
    settings: AdviceSettings

    def loss(self, out: Pass) -> Tensor | None:
        settings = self.settings
        weight = ramp(self.setup.step, settings.advice_decay_steps, settings.advice_coef, 0)
        if not weight:
            return None
        advised = out.batch["signal/advice"].long()
        log_prob = out.distribution.log_prob(advised.clamp_min(0)[:, None])
        loss = -out.batch.mean(log_prob, advised >= 0)
        self.setup.tally.add("loss/advice", loss)
        return weight * loss
