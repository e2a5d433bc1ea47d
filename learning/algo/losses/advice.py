"""Imitating a teacher that the game brings along."""

from torch import Tensor

from environment import EnvSpec, UserError
from environment.common.output import warn
from environment.common.settings import Count, Weight
from learning.algo.parts import Feature, Loss
from learning.algo.schedules import ramp
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config
from learning.storage.rollout import RolloutStorage


class AdviceSettings(CheckedSettings):
    """Advice"""

    advice_coef: Weight = 0.0
    """Weight of the cross-entropy against the action that the game's teacher advises."""
    advice_decay_steps: Count | None = None
    """The weight falls linearly to zero over this many steps."""
    advice_signal: str = "advice"
    """The signal that holds the advised action. A game may have several, named `advice...`."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        known = spec.advice_signals
        if not known or len(spec.action.choices) != 1:
            self.needs("a game that gives advice on a Discrete action")
        if spec.learning_seats:
            self.needs("--multi-agent 1")
        if not self.advice_coef:
            self.needs("--advice-coef")
        elif self.advice_signal not in known:
            raise UserError(f"--advice-signal: this game's are {', '.join(known)}.")


class Advice(Loss):
    Settings = AdviceSettings
    settings: AdviceSettings
    requires = Feature.POLICY_GRADIENT
    reads = frozenset({"advice"})
    _is_given = _has_warned = False

    def prepare(self, rollout: RolloutStorage) -> None:
        name, mask = self.settings.advice_signal, rollout.fields.get("mask")
        advised = rollout["advice"] = rollout.signal(name, "--advice-signal").long()
        given = (advised >= 0) & rollout["valid"]
        actions = advised[given][:, None]
        is_in_range = (actions < self.setup.spec.action.width).all()
        if not is_in_range or (mask is not None and not mask[given].gather(1, actions).all()):
            raise UserError(f"The game's signal {name} advises an action that is not legal.")
        self._is_given = len(actions) > 0
        if self._weight and not (self._is_given or self._has_warned):
            warn("the game gave no advice in a whole rollout.")
            self._has_warned = True

    def loss(self, out: PolicyOutput) -> Tensor | None:
        if not (self._weight and self._is_given):
            return None
        advised = out.batch["advice"]
        log_prob = out.distribution.log_prob(advised.clamp_min(0)[:, None])
        loss = -out.batch.mean(log_prob, advised >= 0)
        self.setup.logger.add("loss/advice", loss)
        return self._weight * loss

    @property
    def _weight(self) -> float:
        return ramp(self.setup.step, self.settings.advice_decay_steps, self.settings.advice_coef, 0)
