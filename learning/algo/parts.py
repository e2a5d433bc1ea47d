"""What can be plugged into any run: losses, reward shapers, steering and callbacks."""

from dataclasses import dataclass, field
from enum import StrEnum
from inspect import getattr_static
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from torch import Tensor, nn

from environment import EnvSpec, Observation, Settings, Step
from environment.common.global_random import Generators
from environment.common.registry import Registry
from environment.common.settings import flag, steps_of
from environment.pools.peers import Pool
from environment.vector.pool_env import Matchmaker
from learning.algo.pretrained import BestResponses
from learning.algo.schedules import ramp
from learning.metrics import EpisodeWindow, MetricsLogger
from learning.model.policy import LatentPolicy, PolicyOutput
from learning.settings import Config
from learning.storage.batch import Batch
from learning.storage.history import PeriodicHistoryStorage
from learning.storage.rollout import RolloutSettings, RolloutStorage

if TYPE_CHECKING:
    from learning.run import Run
    from learning.teachers.roster import Roster


Kind = TypeVar("Kind")


@dataclass
class Setup:
    """What a run hands to its algorithm and parts: the policy, the clock and the logger."""

    policy: LatentPolicy
    num_rows: int
    total_steps: int
    """Like `step`, it leaves out the steps of any teachers."""
    seed: int = 0
    pool: Pool = ()
    best_responses: BestResponses | None = None
    teachers: "Roster | None" = None
    objectives: dict[str, "Part"] = field(default_factory=dict)
    logger: MetricsLogger = field(default_factory=MetricsLogger)
    """Whatever is added here is averaged and logged."""
    step: int = 0
    """Environment steps before the rollout that is being collected or learned from."""
    level: float | None = None
    """The level at which the next rollout is played, if an objective sets one."""
    env_levels: Tensor | None = None
    """[rows]: each environment's own level, which then stands in for `level`."""
    matchmaker: Matchmaker | None = None
    """Who meets whom, if an objective decides that."""
    member: int = 0
    """Which of a self-play run's `--num-policies` is its agent, and is scored."""
    window: EpisodeWindow = field(default_factory=lambda: EpisodeWindow(1))
    nominations: dict[str, float] = field(default_factory=dict)
    """After an update, each `name.pt` here is saved if its score is the highest so far."""
    kept: dict[str, Any] = field(default_factory=dict)
    """Tensors and plain data that a resumed run has back before its objectives are built."""
    generators: Generators = field(default_factory=lambda: Generators(0))
    """The run's random numbers. Inside an update, the global generators draw from these."""

    @property
    def tally(self) -> MetricsLogger:
        """Another name for `logger`."""
        return self.logger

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

    def parts(self, kind: type[Kind]) -> list[Kind]:
        """The run's parts of one kind, in the order of `OBJECTIVES`."""
        return [part for part in self.objectives.values() if isinstance(part, kind)]

    def ramp(self, duration: int | str | None, start: float, end: float) -> float:
        """The present value of a line from `start` to `end`; with no duration, `start`."""
        return ramp(self.step, steps_of(duration or 0, self.total_steps), start, end)

    def new_history(self, num_rows: int | None = None) -> PeriodicHistoryStorage | None:
        """An empty store like the collector's, for keeping tokens longer than it does."""
        return self.policy.new_history(num_rows or self.num_rows, self.seed)


@dataclass(frozen=True)
class TrustRegion:
    """PPO's ratio is taken against `log_prob`, and clipped to `centre × (1 ± width)`."""

    log_prob: Tensor
    width: Tensor | float
    centre: Tensor | float = 1.0


class Feature(StrEnum):
    """What an algorithm can declare that it supports, and a part that it requires."""

    REWARD = "learns from reward"
    POLICY_GRADIENT = "learns action probabilities from reward"
    TRUST_REGION = "clips its policy ratio"


class Part(nn.Module):
    """Something with settings of its own that a run can switch on. Its parameters are trained,
    and its buffers saved. Subclass `Loss`, `RewardShaper` or `Steering`, or mix in `Callback`."""

    Settings: ClassVar[type[Settings]]
    requires: ClassVar[Feature | None] = None
    """With an algorithm that lacks it, the part's settings are refused."""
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
        """By default, while one of its weights is not 0. A part without weights is on once any of
        its settings has been changed."""
        settings = config[cls.Settings]
        if weights := _weights(settings):
            return any(weights.values())
        return bool(settings.changed())


def _weights(settings: Settings) -> dict[str, Any]:
    """The settings named `*_coef` or `*_weight`, or else a lone real number."""
    values = dict(settings)
    if len(values) == 1 and all(isinstance(value, float) for value in values.values()):
        return values
    return {name: value for name, value in values.items() if name.endswith(("_coef", "_weight"))}


class Loss(Part):
    """A term that is added to the algorithm's loss on every minibatch."""

    reads_only_z: ClassVar[bool] = False
    """While it trains alone, the actor and critic are then not run."""
    reads_periods: ClassVar[bool] = False
    """Minibatches are then whole periods with their steps in order: see `Batch.periods`."""

    def prepare(self, rollout: RolloutStorage) -> None:
        """Add the [steps, rows, ...] fields that `loss` reads to a finished rollout."""

    def loss(self, out: PolicyOutput) -> Tensor | None:
        """Its weighted loss on a minibatch, averaged by `out.batch.mean`; None for none."""
        return None

    def trains_alone(self) -> bool:
        """Whether every other loss waits for now."""
        return False


class RewardShaper(Part):
    """A change to the reward that is trained on. Reported returns stay the environment's."""

    requires: ClassVar[Feature | None] = Feature.REWARD

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        """The [steps, rows] training reward, given the one so far. Called once for each rollout."""
        return reward


class Steering(Part):
    """Something that takes over actions while a rollout is collected, such as a teacher."""

    def look(self, seen: Observation) -> None:
        """See what is about to be acted on, as the environment gave it."""

    def steer(self, decision: PolicyOutput, action: Tensor, record: dict[str, Tensor]) -> Tensor:
        """The [rows, action parts] to take. What it adds to `record` joins the rollout."""
        return action

    def observe(self, step: Step) -> None:
        """See each step as it is collected."""

    def trust_region(self, batch: Batch, region: TrustRegion) -> TrustRegion:
        """How PPO should weigh the actions that were taken."""
        return region


class Callback:
    """Code that runs between the updates. Pass an instance to `rapport.train` or `Run.train`, or
    mix it into a `Part` to give it settings and saved state."""

    def on_start(self, run: "Run") -> None:
        """Training is about to begin, or to resume."""

    def before_update(self, rollout: RolloutStorage) -> None:
        """A rollout has been collected, and is about to be learned from."""

    def after_update(self, rollout: RolloutStorage) -> None:
        """The algorithm is done with a rollout. Not called if that update was undone."""

    def on_update(self, run: "Run", metrics: dict[str, float]) -> bool | None:
        """After each update, with what was logged for it, if anything. False saves and stops."""
        return None

    def on_end(self, run: "Run") -> None:
        """Training has finished or been stopped, and is saved."""


class Objective(Loss, RewardShaper, Steering, Callback):
    """A part with the hooks of all four kinds."""

    requires = None


OBJECTIVES: Registry[type[Part]] = Registry("objective")
"""The parts that a run can switch on. Rewards are shaped, and losses added, in this order."""


def check_weights(config: Config) -> None:
    """Refuse the other settings of a part that its weights switch off."""
    for part in OBJECTIVES.values():
        settings = config[part.Settings]
        weights, others = _weights(settings), set(settings.changed())
        if (
            has_usual_switch(part)
            and weights
            and not any(weights.values())
            and others - weights.keys()
        ):
            settings.needs(" or ".join(map(flag, weights)), *(others - weights.keys()))


def has_usual_switch(part: type[Part]) -> bool:
    return bool(getattr_static(part, "is_wanted") is getattr_static(Part, "is_wanted"))


def notes_on_switches(config: Config) -> list[str]:
    """For each plug-in's part that may have a weight under a name that does not show it."""
    notes = []
    for name, part in OBJECTIVES.items():
        settings, fields = config[part.Settings], part.Settings.model_fields.values()
        is_plugin = not part.__module__.startswith("learning.")
        has_number = any(isinstance(each.default, float) and each.default for each in fields)
        if is_plugin and has_usual_switch(part) and has_number and not _weights(settings):
            notes.append(
                f"The part {name} is {'on' if settings.changed() else 'off'}. It has no setting "
                "named *_coef or *_weight, so it is on only while one differs from its default."
            )
    return notes
