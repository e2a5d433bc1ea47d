"""What a run hands to its algorithm and objectives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from environment import EnvSpec
from environment.common.global_random import Generators
from environment.common.settings import steps_of
from environment.pool import Pool
from environment.pool_env import Matchmaker
from learning.collector import RolloutSettings
from learning.config import Config
from learning.episodes import EpisodeWindow
from learning.model.policy import LatentPolicy
from learning.player import new_history_storage
from learning.pretrained import BestResponses
from learning.schedules import ramp
from learning.storage.history import PeriodicHistoryStorage
from learning.tally import Tally

if TYPE_CHECKING:
    from learning.algo.objective import Objective
    from learning.teachers.roster import Roster


@dataclass
class Setup:
    policy: LatentPolicy
    num_rows: int
    total_steps: int
    """Like `step`, it leaves out the steps of any teachers."""
    seed: int = 0
    pool: Pool = ()
    best_responses: BestResponses | None = None
    teachers: "Roster | None" = None
    objectives: dict[str, "Objective"] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    """Whatever is added here is averaged and logged."""
    step: int = 0
    """Environment steps before the rollout that is being collected or learned from."""
    level: float | None = None
    """The level at which the next rollout is played, if an objective sets one."""
    matchmaker: Matchmaker | None = None
    """Who meets whom, if an objective decides that."""
    window: EpisodeWindow = field(default_factory=lambda: EpisodeWindow(1))
    nominations: dict[str, float] = field(default_factory=dict)
    """After an update, each `name.pt` here is saved if its score is the highest so far."""
    kept: dict[str, Any] = field(default_factory=dict)
    """Tensors and plain data that a resumed run has back before its objectives are built."""
    generators: Generators = field(default_factory=lambda: Generators(0))
    """The run's random numbers. Inside an update, the global generators draw from these."""

    @property
    def config(self) -> Config:
        return self.policy.config

    @property
    def spec(self) -> EnvSpec:
        return self.policy.spec

    @property
    def rollout_size(self) -> int:
        """In environment steps. In self-play each of those is a row for every seat."""
        rollouts = self.config[RolloutSettings]
        return self.num_rows * rollouts.num_steps // max(len(self.spec.learning_seats), 1)

    def ramp(self, duration: int | str | None, start: float, end: float) -> float:
        """The present value of a line from `start` to `end`; with no duration, `start`."""
        return ramp(self.step, steps_of(duration or 0, self.total_steps), start, end)

    def new_history(self, num_rows: int | None = None) -> PeriodicHistoryStorage | None:
        """An empty store like the collector's, for keeping tokens longer than it does."""
        return new_history_storage(self.policy, num_rows or self.num_rows, self.seed)
