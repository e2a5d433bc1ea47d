"""Imitating a teacher that the game brings along."""

import torch
from torch import Tensor

from environment import GAMES, EnvSpec, UserError
from environment.common.output import warn
from environment.common.settings import Count, Weight
from learning.algo.parts import Feature, Loss
from learning.algo.schedules import ramp
from learning.model.distributions import Beta
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config, RunSettings
from learning.storage.rollout import RolloutStorage

BETA_LIMIT = 0.98
"""A Beta's density has no maximum on a bound, so advice there is moved this far inside."""


class AdviceSettings(CheckedSettings):
    """Advice"""

    advice_coef: Weight = 0.0
    """Weight of the negative log-probability of the action that the game's teacher advises."""
    advice_decay_steps: Count | None = None
    """The weight falls linearly to zero over this many steps."""
    advice_signal: str = "advice"
    """The signal that holds the advised action. A game may have several, named `advice...`."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        known, action = [name for name in spec.advice_signals if "/" not in name], spec.action
        # Another library's environment declares no signals, so its first rollout has to tell.
        may_give = not action.has_choices and config[RunSettings].env_name not in GAMES
        if not (known or may_give) or (action.has_choices and len(action.choices) != 1):
            self.needs("a game that gives advice on a Discrete or a continuous action")
        if spec.learning_seats:
            self.needs("--multi-agent 1")
        if not self.advice_coef:
            self.needs("--advice-coef")
        elif known and self.advice_signal not in known:
            raise UserError(f"--advice-signal: this game's are {', '.join(known)}.")


class Advice(Loss):
    """−log π(advised action), in the states that the learner's own actions lead to."""

    Settings = AdviceSettings
    settings: AdviceSettings
    requires = Feature.POLICY_GRADIENT
    reads = frozenset({"advice"})
    _is_given = _has_warned = False

    def prepare(self, rollout: RolloutStorage) -> None:
        read = self._numbers if self.setup.spec.action.continuous else self._choices
        rollout["advice"], rollout["is_advised"] = read(rollout, self.settings.advice_signal)
        self._is_given = bool(rollout["is_advised"].any())
        if self._weight and not (self._is_given or self._has_warned):
            warn("the game gave no advice in a whole rollout.")
            self._has_warned = True

    def loss(self, out: PolicyOutput) -> Tensor | None:
        if not (self._weight and self._is_given):
            return None
        log_prob = out.distribution.log_prob(out.batch["advice"])
        loss = -out.batch.mean(log_prob, out.batch["is_advised"])
        self.setup.logger.add("loss/advice", loss)
        return self._weight * loss

    def _choices(self, rollout: RolloutStorage, name: str) -> tuple[Tensor, Tensor]:
        """[steps, rows, 1] actions, and [steps, rows] bool of the steps that have one."""
        advised, mask = rollout.signal(name, "--advice-signal").long(), rollout.fields.get("mask")
        given = (advised >= 0) & rollout["valid"]
        actions = advised[given][:, None]
        is_in_range = (actions < self.setup.spec.action.width).all()
        if not is_in_range or (mask is not None and not mask[given].gather(1, actions).all()):
            raise UserError(f"The game's signal {name} advises an action that is not legal.")
        return advised.clamp_min(0)[..., None], given

    def _numbers(self, rollout: RolloutStorage, name: str) -> tuple[Tensor, Tensor]:
        """Likewise with [steps, rows, parts], from the task's units to bounds of ±1."""
        if self.setup.step and f"signal/{name}" not in rollout.fields:  # The first had to have it.
            return torch.zeros_like(rollout["action"]), torch.zeros_like(rollout["valid"])
        action, given = self.setup.spec.action, rollout.signal(name, "--advice-coef") > 0
        names = [f"{name}/{part}" for part in range(action.parts + 1)]
        if [f"signal/{each}" in rollout.fields for each in names[-2:]] != [True, False]:
            raise UserError(f"The task's {name} must be an array of {action.parts}, as an action.")
        given &= rollout["valid"]
        native = torch.stack([rollout.signal(each, "--advice-coef") for each in names[:-1]], -1)
        native = native.where(given[..., None], 0)
        if not native.isfinite().all():
            raise UserError(f"The game's signal {name} advises an action that is not finite.")
        centre, scale, low, high = map(native.new_tensor, action.scaling)
        advised = (native.clamp(low, high) - centre) / scale
        if self.setup.policy.distribution_class is Beta:
            advised = advised.clamp(-BETA_LIMIT, BETA_LIMIT)
        return advised, given

    @property
    def _weight(self) -> float:
        return ramp(self.setup.step, self.settings.advice_decay_steps, self.settings.advice_coef, 0)
