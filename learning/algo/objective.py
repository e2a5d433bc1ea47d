"""The interface of an objective: a loss, a reward or a way of acting that plugs into any run."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from environment import EnvSpec, Observation, Settings, Step
from environment.common.registry import Registry
from learning.algo.setup import Setup
from learning.config import Config
from learning.model.policy import Pass
from learning.storage.batch import Batch
from learning.storage.rollout import RolloutStorage


@dataclass(frozen=True)
class TrustRegion:
    """PPO's ratio is taken against `log_prob`, and clipped to `centre × (1 ± width)`."""

    log_prob: Tensor
    width: Tensor | float
    centre: Tensor | float = 1.0


class Objective(nn.Module):
    """Override the hooks that you need. Parameters are trained, and buffers are saved."""

    Settings: ClassVar[type[Settings]]
    reads: frozenset[str] = frozenset()
    """Fields to record for it, or to keep in replay: such as `latent`, `final_obs`, `peer_obs`."""
    uses_best_responses: ClassVar[bool] = False
    reads_window: ClassVar[bool] = False
    """Whether it reads `setup.window`."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self.settings: Any = setup.config[self.Settings]

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        """By default, when any of its settings has been changed."""
        return bool(config[cls.Settings].changed())

    def loss(self, out: Pass) -> Tensor | None:
        """Its weighted loss on a minibatch, averaged by `out.batch.mean`."""
        return None

    def trains_alone(self) -> bool:
        """Whether every other loss waits for now."""
        return False

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        """The [steps, rows] training reward, given the one so far. Called once for each rollout."""
        return reward

    def look(self, seen: Observation) -> None:
        """See what is about to be acted on, as the environment gave it."""

    def steer(self, decision: Pass, action: Tensor, record: dict[str, Tensor]) -> Tensor:
        """The action to take while collecting. What it adds to `record` joins the rollout."""
        return action

    def observe(self, step: Step) -> None:
        """See each step as it is collected."""

    def trust_region(self, batch: Batch, region: TrustRegion) -> TrustRegion:
        """For an objective that steers: how PPO_ should weigh what was done."""
        return region

    def before_update(self, rollout: RolloutStorage) -> None:
        """Add fields to a finished rollout, or freeze weights."""

    def after_update(self, rollout: RolloutStorage) -> None:
        """Work of its own, once the algorithm is done with a rollout, unless that was undone."""


OBJECTIVES: Registry[type[Objective]] = Registry("objective")
