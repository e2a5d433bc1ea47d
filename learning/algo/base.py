"""The interface of an algorithm, and the gradient step that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

from torch import Tensor

from environment import EnvSpec, UserError
from environment.common.registry import Registry
from environment.common.settings import PositiveDuration, Repeats, Weight
from learning.algo.optimiser import Optimiser, OptimiserSettings
from learning.algo.parts import OBJECTIVES, Feature, Loss, Setup
from learning.model.belief.settings import BeliefSettings
from learning.model.policy import Outputs, PolicyOutput
from learning.settings import CheckedSettings, Config, ModeSettings, RunSettings
from learning.storage.batch import Batch
from learning.storage.rollout import Minibatches, RolloutStorage


class RolledBack(Exception):
    """An update was undone, and its rollout counts for nothing."""


class Algorithm(ABC):
    """How a policy learns from rollouts. Subclass this and register it in `ALGORITHMS`."""

    Settings: ClassVar[type[CheckedSettings]]
    supports: ClassVar[frozenset[Feature]] = frozenset({Feature.REWARD, Feature.POLICY_GRADIENT})
    """The settings of a part that requires anything else are refused."""
    looks_ahead = False
    """Whether rollouts need the `next_` fields, for `Batch.following`."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.policy, self.logger = setup, setup.policy, setup.logger
        self.tally = self.logger
        self.settings: Any = setup.config[self.Settings]
        self.objectives = list(setup.objectives.values())
        self._losses = setup.parts(Loss)
        optimiser = setup.config[OptimiserSettings]
        self.independent_policies = self.independent_copies = self.policy.actor.num_policies
        self.groups = setup.spec.pool_size if optimiser.pcgrad else self.independent_policies
        """The number of opponents whose losses are averaged apart."""
        parameters = [p for part in (self.policy, *self.objectives) for p in part.parameters()]
        critics = [list(critic.parameters()) for critic in self.policy.critics]
        self.optimiser = Optimiser(optimiser, parameters, critics, self.independent_policies)

    @classmethod
    def outputs(cls, config: Config) -> Outputs:
        """What the policy must compute."""
        return Outputs()

    @classmethod
    def sample_counts(cls, config: Config, num_rows: int, rollout_size: int) -> tuple[int, int]:
        """For the memory estimate: the steps that it keeps, and the steps in a minibatch."""
        return 0, rollout_size

    def act(self, decision: PolicyOutput) -> Tensor:
        """The action to take while collecting."""
        return decision.distribution.sample()

    def stored_rollout(self) -> RolloutStorage | None:
        """Data to learn from in place of a new rollout."""
        return None

    @abstractmethod
    def update(self, rollout: RolloutStorage) -> None:
        """Learn from the rollout, or raise `RolledBack`."""

    def gradient_step(
        self, batch: Batch, own_loss: Callable[[PolicyOutput], Tensor | None]
    ) -> bool:
        """One step on the algorithm's loss and the parts'; none if `own_loss` gives None."""
        batch.groups = self.groups
        alone = [part for part in self._losses if part.trains_alone()]
        needs_networks = not alone or not all(part.reads_only_z for part in alone)
        out = self.policy(batch, actor=needs_networks, critic=needs_networks)
        losses = [] if alone else [own_loss(out)]
        if losses and losses[0] is None:
            return False
        losses += [part.loss(out) for part in alone or self._losses]
        terms = [loss for loss in losses if loss is not None]
        if terms:
            self.logger.add("optimiser/grad_norm", self.optimiser.step(sum(terms[1:], terms[0])))
        return True

    descend = gradient_step

    def __init_subclass__(cls) -> None:
        if "descend" in vars(cls):  # A plug-in may override it under either name.
            cls.gradient_step = cls.descend  # type: ignore[method-assign]

    def take_files(self) -> dict[str, dict[str, Any]]:
        """What it wants written to the run folder now, by file name."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {"optimiser": self.optimiser.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state["optimiser"])


ALGORITHMS: Registry[type[Algorithm]] = Registry("algorithm")


def check_support(config: Config) -> None:
    """Refuse the settings of parts that the run's algorithm does not support."""
    supports = ALGORITHMS[config[RunSettings].algo].supports
    # Not `needs`: a recipe's belief would be dropped, and another method trained in its name.
    if (belief := config[BeliefSettings].belief) and Feature.TRUST_REGION not in supports:
        raise UserError(
            f"{belief} (--belief) needs an algorithm that {Feature.TRUST_REGION}, such as "
            "--algo ppo."
        )
    for part in OBJECTIVES.values():
        if part.requires and part.requires not in supports:
            config[part.Settings].needs(f"an algorithm that {part.requires}, such as --algo ppo")


class EpochSettings(CheckedSettings):
    """Epochs"""

    num_epochs: Repeats = 4
    """Passes over each rollout."""
    num_mini_batch: Repeats = 4
    """Minibatches in a pass; 1 for full-batch updates."""
    entropy_coef: Weight = 0.01
    """Weight of the entropy bonus."""
    ent_coef_decay_steps: PositiveDuration | None = None
    """The weight moves to --ent-coef-final over this many steps, or share of the run (50%)."""
    ent_coef_final: Weight = 0.0
    """Where it ends."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not self.ent_coef_decay_steps:
            self.needs("--ent-coef-decay-steps", "ent_coef_final")
        elif self.ent_coef_final > self.entropy_coef:
            self.needs("an --entropy-coef above --ent-coef-final", "ent_coef_decay_steps")


class EpochAlgorithm(Algorithm):
    """An algorithm that makes several passes over a rollout, with an entropy bonus."""

    Settings: ClassVar[type[EpochSettings]] = EpochSettings

    @classmethod
    def sample_counts(cls, config: Config, num_rows: int, rollout_size: int) -> tuple[int, int]:
        return 0, rollout_size // config[cls.Settings].num_mini_batch

    def minibatches(self, rollout: RolloutStorage, balanced: bool = False) -> Iterator[Batch]:
        """All valid steps, once for each epoch. `balanced` deals each opponent's out evenly."""
        batching = self.policy.batching
        if any(part.reads_periods for part in self._losses):
            batching = replace(batching, periods=True)
        units = Minibatches(rollout, batching)
        for _ in range(self.settings.num_epochs):
            yield from units.epoch(self.settings.num_mini_batch, balanced or self.groups > 1)

    @property
    def entropy_coef(self) -> float:
        """The present weight of the entropy bonus."""
        settings = self.settings
        length, end = settings.ent_coef_decay_steps, settings.ent_coef_final
        return self.setup.ramp(length, settings.entropy_coef, end)

    def entropy_loss(self, out: PolicyOutput) -> Tensor | float:
        """[groups]: minus the mean entropy, times its present weight."""
        weight, entropy = self.entropy_coef, out.distribution.entropy()
        self.logger.add_columns("policy/entropy", entropy)
        return -weight * out.batch.mean(entropy.sum(1)) if weight else 0.0


def refuse_vbpe_flags(config: Config) -> None:
    mode = config[ModeSettings]
    if mode.from_best_responses:
        mode.needs("--algo vbpe", "recon_obj", "value_obj")
