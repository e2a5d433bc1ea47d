"""Layers between any task and its learner, which settings switch on."""

from collections.abc import Collection
from typing import Any, ClassVar

from torch import Tensor

from environment.common.registry import Registry
from environment.common.settings import Settings
from environment.contract import BatchedEnv, EnvSpec, Observation, Step


class Wrapper(BatchedEnv):
    """Subclass this and register it in `WRAPPERS`. What is not overridden passes through."""

    Settings: ClassVar[type[Settings]]

    def __init__(self, env: BatchedEnv, settings: Any, seed: int) -> None:
        self.env, self.settings, self.num_rows = env, settings, env.num_rows
        self.spec = self.describe(env.spec, settings)

    @classmethod
    def is_wanted(cls, settings: Any) -> bool:
        """By default, when any of its settings has been changed."""
        return bool(settings.changed())

    @classmethod
    def replaced_by(cls, changes: Collection[str]) -> tuple[str, ...]:
        """The settings of a stored run that no longer apply in a test that changes these."""
        return ()

    @classmethod
    def describe(cls, spec: EnvSpec, settings: Any) -> EnvSpec:
        """The spec that the learner sees. Raise `UserError` for a task that it cannot wrap."""
        return spec

    def observe(self) -> Observation:
        return self.env.observe()

    def step(self, action: Tensor) -> Step:
        return self.env.step(action)

    def state_dict(self) -> dict[str, Any] | None:
        return self.env.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state)

    def set_level(self, level: float) -> None:
        self.env.set_level(level)

    def set_env_levels(self, levels: Tensor) -> None:
        self.env.set_env_levels(levels)

    def command(self, where: Tensor, values: Tensor) -> None:
        self.env.command(where, values)

    @property
    def unwrapped(self) -> BatchedEnv:
        return self.env.unwrapped

    def close(self) -> None:
        self.env.close()


WRAPPERS: Registry[type[Wrapper]] = Registry("wrapper")
"""They are applied in this order, the first innermost."""
