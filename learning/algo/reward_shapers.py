"""Bonuses: what all of them share, and those that come from a game's signals."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec, GameSettings, UserError
from environment.common.output import warn
from environment.common.settings import Count, Share, Weight, Whole
from learning.algo.parts import (
    RewardShaper,
    Setup,
)
from learning.algo.schedules import ramp
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.rollout import RolloutStorage

ROLLOUTS = 25
"""In a row. A bonus may well lead at the start, while the game still pays nothing."""


def follow(
    values: Tensor, valid: Tensor, resets: Tensor, carried: Tensor, floor: float, keep_best: bool
) -> tuple[Tensor, Tensor]:
    """The level before and after each step: the last valid value, or with `keep_best` the best.

    `values` is [steps, rows, columns]. After a step with `resets` the level returns to `floor`.
    `carried` is the level from the rollout before, and is updated in place.
    """
    level, before, after = carried.cpu().numpy().copy(), [], []
    arrays = (each.cpu().numpy() for each in (values, valid[..., None], resets[..., None]))
    # On the host, where a long loop of small calls costs least.
    for value, is_valid, reset in zip(*arrays, strict=True):
        before.append(level)
        after.append(np.where(is_valid, np.maximum(value, level) if keep_best else value, level))
        level = np.where(reset, floor, after[-1])
    carried.copy_(torch.from_numpy(level))
    return torch.from_numpy(np.stack(before)).to(values), torch.from_numpy(np.stack(after)).to(
        values
    )


class BonusWatch:
    """Warns once, when the bonus that `flag` pays has long outweighed the game's reward."""

    def __init__(self, flag: str) -> None:
        self._flag, self._streak, self._has_warned = flag, 0, False

    def compare(self, bonus: Tensor, reward: Tensor) -> None:
        """Each is a rollout's [steps, rows]."""
        paid, earned = float(bonus.mean().abs()), float(reward.abs().mean())
        self._streak = self._streak + 1 if paid > earned else 0
        if self._streak == ROLLOUTS and not self._has_warned:
            self._has_warned = True
            warn(
                f"the bonus of {self._flag} has outweighed the game's reward for {ROLLOUTS} "
                f"rollouts ({paid:.2g} a step against {earned:.2g}), so the agent may prefer it "
                "to the task. Try a lower weight."
            )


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
            self.needs("a game with desires: the signal desire_reward")
        if not self.share(config):
            self.needs("a --desire-share above 0", "desire_ramp_steps")


class DesireReward(RewardShaper):
    Settings = DesireSettings
    settings: DesireSettings

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return "desire_reward" in spec.signals and config[DesireSettings].share(config) > 0

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        length = self.settings.desire_ramp_steps
        risen = ramp(self.setup.step, length, 0, 1) if length else 1
        share = risen * self.settings.share(self.setup.config)
        self.setup.logger.add("reward/desire_share", share)
        return reward + share * (rollout["signal/desire_reward"] - rollout["reward"])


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


class RewardTerms(RewardShaper):
    Settings = RewardTermSettings
    settings: RewardTermSettings

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        settings, setup = self.settings, self.setup
        length = settings.reward_weight_steps or setup.total_steps
        ends = settings.reward_weights_final or settings.reward_weights
        terms = zip(settings.reward_terms, settings.reward_weights, ends, strict=True)
        for name, start, end in terms:
            weight = ramp(setup.step, length, start, end)
            setup.logger.add(f"reward_weight/{name}", weight)
            reward = reward + weight * rollout.signal(name, "--reward-terms")
        return reward


class VisitSettings(CheckedSettings):
    """Visit reward"""

    visit_reward_coef: Weight = 0.0
    """Paid in training for a visit to the game's key point."""
    visit_reward_type: Literal["step", "episode", "interaction"] = "step"
    """Pay at every step there, once an episode, or once a period."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if "key_point" not in spec.signals:
            self.needs("a game with a key point")
        if not self.visit_reward_coef:
            self.needs("--visit-reward-coef")


class VisitReward(RewardShaper):
    Settings = VisitSettings
    settings: VisitSettings
    has_visited: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("has_visited", torch.zeros(setup.num_rows, 1))
        self._watch = BonusWatch("--visit-reward-coef")

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        visits = ((rollout["signal/key_point"] > 0) & rollout["valid"]).float()
        if self.settings.visit_reward_type != "step":
            resets = rollout[
                "done" if self.settings.visit_reward_type == "episode" else "period_end"
            ]
            before, after = follow(
                visits[..., None], rollout["valid"], resets, self.has_visited, 0, keep_best=True
            )
            visits = (after - before)[..., 0]
        bonus = self.settings.visit_reward_coef * visits
        self.setup.logger.add("reward/visits", bonus.mean())
        self._watch.compare(bonus, reward)
        return reward + bonus
