"""What a run hands to its algorithm and objectives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from environment import EnvSpec
from learning.config import Config
from learning.model.policy import LatentPolicy
from learning.player import new_history_storage
from learning.pretrained import BestResponses
from learning.storage.history import PeriodicHistoryStorage
from learning.tally import Tally

if TYPE_CHECKING:
    from learning.algo.objective import Objective


@dataclass
class Setup:
    policy: LatentPolicy
    num_rows: int
    total_steps: int
    seed: int = 0
    best_responses: BestResponses | None = None
    objectives: dict[str, "Objective"] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    """Whatever is added here is averaged and logged."""
    step: int = 0
    """Environment steps before the rollout that is being collected or learned from."""

    @property
    def config(self) -> Config:
        return self.policy.config

    @property
    def spec(self) -> EnvSpec:
        return self.policy.spec

    def new_history(self, num_rows: int | None = None) -> PeriodicHistoryStorage | None:
        """An empty store like the collector's, for keeping tokens longer than it does."""
        return new_history_storage(self.policy, num_rows or self.num_rows, self.seed)
