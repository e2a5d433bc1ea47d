"""What the two tensor contracts share."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from environment.adapters.outside_code import FAILURES, failure
from environment.common.errors import ExitGuard, UserError
from environment.contract import EnvSpec
from environment.isaac.reading import Groups, ViewReader, Views, kind_of, read_action_space
from environment.spaces import ActionSpec, flat_size

LONGEST_HORIZON = 10**6
"""A longer limit is a task's way of saying that it has none."""
TEACHER_KEYS = {"teacher_obs": ("fixed_obs",), "teacher_state": ("fixed_state",)}


@dataclass(slots=True)
class Transition:
    """A step of every environment, on the simulator's device. Its fields are those of `Step`,
    but mean nothing where `valid` is false."""

    next: Views
    final: Views
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    valid: Tensor
    signals: dict[str, Tensor]


class Simulator(ABC):
    """The object that a factory returned, behind one interface. It takes no step until asked."""

    keys: ClassVar[dict[str, tuple[str, ...]]]
    """The usual names of its groups of observations, for `ViewReader`."""

    def __init__(
        self, env: Any, first: Any, groups: Groups, action_space: Any, step_seconds: float | None
    ) -> None:
        self.env, self.core = env, core_of(env)
        self.num_envs = int(self.core.num_envs)
        self.reader = ViewReader(first, self.keys | TEACHER_KEYS, groups, self.num_envs)
        self.notes: list[str] = []
        """What the user should be told."""
        if left_out := self.reader.left_out:
            self.notes.append(
                f"These observation groups are left out: {', '.join(left_out)}. List those that "
                "the agent needs in --obs-groups, or for critics alone in --critic-groups."
            )
        self.device = self.reader.read(first)["obs"].device
        self.user: object | None = None
        """The one `IsaacEnv` that may step it."""
        self._level: float | None = None
        forms, limit = self.reader.forms, float(getattr(self.core, "max_episode_length", 0) or 0)
        self.spec = EnvSpec(
            observation=forms["obs"],
            action=ActionSpec.of(read_action_space(action_space)),
            horizon=int(limit) if 1 <= limit <= LONGEST_HORIZON else None,
            state_size=flat_size(forms["state"]) if "state" in forms else 0,
            step_seconds=None if step_seconds is None else float(step_seconds),
            has_levels=callable(getattr(self.core, "update_dr_params", None)),
        )

    @abstractmethod
    def restart(self, seed: int | None) -> Views:
        """Start a new episode in every environment. Without a seed, its random stream goes on."""

    @abstractmethod
    def step(self, action: Tensor) -> Transition:
        """`action` is [environments, ...] in the simulator's own units."""

    def set_level(self, level: float) -> None:
        if level != self._level:
            self.core.update_dr_params(level)
            self._level = level

    def close(self) -> None:
        if callable(close := getattr(self.env, "close", None)):
            close()

    def _flags(self, value: bool) -> Tensor:
        return torch.full((self.num_envs,), value, device=self.device)


def where_done(done: Tensor, there: Views, elsewhere: Views) -> Views:
    return {name: torch.where(done[:, None], there[name], view) for name, view in elsewhere.items()}


def core_of(env: Any) -> Any:
    """Gymnasium's wrappers, which `gymnasium.make` adds, do not pass attributes on."""
    return getattr(env, "unwrapped", env)


def unpack(returned: Any, method: str, *names: str) -> tuple[Any, ...]:
    if not isinstance(returned, tuple) or len(returned) != len(names):
        raise UserError(f"{method}() must return ({', '.join(names)}), not {kind_of(returned)}.")
    return returned


def accepted(function: Callable[..., Any], offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the keyword arguments that the function takes."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return {name: value for name, value in offered.items() if takes_any or name in parameters}


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    try:
        with ExitGuard():
            yield
    except FAILURES as error:
        raise failure(culprit, error) from error
