"""The table of each start's minimum time and peak instability."""

import json
from pathlib import Path
from typing import Annotated, Any, Protocol, Self, runtime_checkable

import numpy as np
import pydantic
import torch
from torch import Tensor

from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.common.paths import user_path
from environment.common.settings import Positive, Settings, Weight, Whole
from environment.contract import BatchedEnv
from environment.vector.game_env import GameEnv

NEIGHBOURS = 5
MAX_BYTES = 50_000_000

Matrix = tuple[tuple[float, ...], ...]


@runtime_checkable
class Restartable(Protocol):
    """A `Game` with these two methods can play a stored start again."""

    def starts(self, rows: Rows) -> Array:
        """[rows, numbers]: all that `reset` chose for the episodes in progress."""

    def restart(self, rows: Rows, starts: Array) -> None:
        """Begin those rows' episodes anew, from what `starts` once gave."""


def as_start(recorded: Any) -> Array:
    """[1, numbers] for `restart`. What is not numbers has none, which `restart` will refuse."""
    try:
        return np.array(recorded, float).reshape(1, -1)
    except (TypeError, ValueError):
        return np.zeros((1, 0))


def restartable_game(env: BatchedEnv) -> Restartable | None:
    inner = env.unwrapped
    game = inner.game if isinstance(inner, GameEnv) else None
    return game if isinstance(game, Restartable) else None


class Bounds(Settings):
    """Each list but `entries` has one item for each measured start."""

    seconds: Annotated[tuple[Positive, ...], pydantic.Field(min_length=1)]
    """T."""
    peaks: tuple[Weight, ...]
    """P."""
    entries: Annotated[tuple[Whole, ...], pydantic.Field(min_length=1)]
    """The entries of the flattened observation by which starts are compared."""
    first_obs: Matrix
    """Those entries, at the start."""
    starts: Matrix = ()
    """What `Restartable.starts` gave; empty for a task that cannot be restarted."""

    @classmethod
    def load(cls, name: str | Path) -> "Bounds":
        path = user_path(name)
        try:
            with path.open("rb") as file:
                content = json.loads(file.read(MAX_BYTES))
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not a table of bounds in JSON: {error}") from None
        return cls.read(content, source=str(path))

    @classmethod
    def from_setting(cls, value: Any) -> Any:
        """A run keeps the content, not the path, so that it does not depend on the file."""
        return cls.load(value) if isinstance(value, str | Path) else value

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        lists = (self.peaks, self.first_obs, self.starts or self.seconds)
        if any(len(each) != len(self.seconds) for each in lists):
            raise ValueError("seconds, peaks, first_obs and starts must be equally long.")
        if {len(row) for row in self.first_obs} != {len(self.entries)}:
            raise ValueError("each row of first_obs needs one number for each of the entries.")
        if len({len(row) for row in self.starts}) > 1:
            raise ValueError("the rows of starts must be equally long.")
        return self


BoundsSetting = Annotated[Bounds | None, pydantic.BeforeValidator(Bounds.from_setting)]


class BoundsTable:
    """`Bounds` as tensors, to look up in."""

    def __init__(self, bounds: Bounds, device: torch.device | str = "cpu") -> None:
        self.measured = torch.tensor([bounds.seconds, bounds.peaks], device=device).T
        """[starts, 2]: T and P."""
        self._first_obs = torch.tensor(bounds.first_obs, device=device)
        self._entries = torch.tensor(bounds.entries, device=device)

    def estimate(self, first_obs: Tensor) -> Tensor:
        """[rows, 2]: the mean T and P of each observation's nearest neighbours."""
        distance = torch.cdist(
            first_obs[:, self._entries],
            self._first_obs,
            compute_mode="donot_use_mm_for_euclid_dist",
        )
        nearest = distance.topk(min(NEIGHBOURS, len(self.measured)), largest=False).indices
        return self.measured[nearest].mean(1)
