"""A tensor simulator as a `Task`."""

from functools import cached_property
from typing import Any

from environment.common.arrays import child_seed
from environment.common.errors import UserError
from environment.contract import BatchedEnv, EnvSpec, SeatSpec
from environment.isaac.env import IsaacEnv
from environment.isaac.launch import PREFIX, simulator_of
from environment.isaac.settings import IsaacSettings
from environment.isaac.simulator import Simulator
from environment.names import TASK_KINDS
from environment.pools.peers import Pool, Pools
from environment.task import Task


@TASK_KINDS.register(PREFIX)
class IsaacTask(Task):
    """What `Task` gives for `isaac:module:factory`. It has a pool of one and no `Game`, and its
    simulator starts when a spec or an environment is first needed."""

    Settings = IsaacSettings
    settings: IsaacSettings

    def _inspect(self) -> None:
        self.pools, self.notes = Pools(), []

    @property
    def simulator(self) -> Simulator:
        asked = {"obs": self.settings.obs_groups, "state": self.settings.critic_groups}
        groups = {view: names for view, names in asked.items() if names is not None}
        return simulator_of(self.name, self.settings.env_kwargs, self._launch, groups)

    @property
    def is_outside(self) -> bool:
        return True

    @property
    def fixed_num_envs(self) -> int:
        return self.simulator.num_envs

    @cached_property
    def bare_spec(self) -> EnvSpec:  # type: ignore[override]
        self.notes += self.simulator.notes
        return self.simulator.spec

    @cached_property
    def spec(self) -> EnvSpec:  # type: ignore[override]
        return self._wrapped_spec()

    @cached_property
    def training_spec(self) -> EnvSpec:  # type: ignore[override]
        return self.spec

    @cached_property
    def seats(self) -> list[SeatSpec]:  # type: ignore[override]
        return [SeatSpec(self.bare_spec.observation, self.bare_spec.action)]

    def make(self, pool: Pool, num_envs: int, seed: int = 0, **options: Any) -> BatchedEnv:
        """The environments that were made before can no longer be stepped."""
        options = {name: options[name] for name in options.keys() - {"watch", "matchmaker"}}
        env = IsaacEnv(self.simulator, num_envs, seed=child_seed(seed, 0), **options)
        return self._wrap(env, seed)

    def make_for_training(self, num_rows: int, seed: int, **options: Any) -> BatchedEnv:
        if (made := self.simulator.num_envs) != num_rows:
            raise UserError(
                f"{self.name} has made {made:,} environments, and training needs {num_rows:,}. "
                f"Pass --num-processes {made}, or let the factory take num_envs."
            )
        return self.make(self.pools.train, num_rows, seed, **options)
