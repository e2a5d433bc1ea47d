"""The settings of one run, by group."""

from collections.abc import Iterable
from typing import Any, TypeVar

from environment import EnvSpec, GameSettings, Settings, Task
from environment.common.settings import flag
from environment.contract import Launch
from learning.run_settings import RunSettings

Group = TypeVar("Group", bound=Settings)


class Config:
    """`config[PPOSettings].clip_param`: typed access to validated settings."""

    def __init__(self, groups: Iterable[Settings]) -> None:
        self.groups = tuple(groups)
        self.dropped: dict[str, str] = {}
        """The settings of a built-in recipe that gave way to the flags or the game, and why."""

    def __getitem__(self, kind: type[Group]) -> Group:
        for group in self.groups:
            if isinstance(group, kind):
                return group
        raise KeyError(f"this run has no {kind.__name__}")

    def task(self) -> Task:
        """The environment, with its wrappers."""
        return Task(self[RunSettings].env_name, self[GameSettings], self.groups, self.launch())

    def launch(self) -> Launch:
        """What a simulator that allows one instance is asked for."""
        run = self[RunSettings]
        return Launch(self.to_dict()["num_processes"], run.seed, run.cuda)

    def to_dict(self) -> dict[str, Any]:
        """Every setting as plain data, in the form of a recipe."""
        return {name: value for group in self.groups for name, value in group.model_dump().items()}

    def describe_dropped(self) -> str:
        """`dropped` as text, with a line for each reason. Empty if nothing was dropped."""
        flags: dict[str, list[str]] = {}
        for name, reason in self.dropped.items():
            flags.setdefault(reason, []).append(flag(name))
        lines = "".join(f"\n  {' '.join(names)}: {reason}" for reason, names in flags.items())
        return lines and f"Dropped from the recipe:{lines}"


class CheckedSettings(Settings):
    """A group whose values must also fit the other groups and the environment."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        """Raise `UserError` for what cannot work. Runs before any work starts."""
