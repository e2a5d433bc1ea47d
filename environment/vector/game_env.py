"""What the views of a `Game` share: its lifetime, its level, and checks of what it returns."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.adapters.outside_code import close_or_warn
from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.common.global_random import TorchGenerators
from environment.common.transfers import packed_to
from environment.contract import BatchedEnv, EnvSpec, Observation, Step
from environment.game import Game


class GameEnv(BatchedEnv):
    """The game and its peers have torch's generators to themselves. If they reseed them, as
    loading a stable-baselines3 model does, the learner's draws go on as before."""

    def __init__(
        self, game: Game, spec: EnvSpec, device: torch.device | str, level: float | None, seed: int
    ) -> None:
        self._generators = TorchGenerators(seed)
        self.game, self.spec, self._device = game, spec, torch.device(device)
        self._all = np.arange(game.num_envs)
        self._episode = np.zeros(game.num_envs, np.int64)
        if level is not None:
            self.set_level(level)

    def observe(self) -> Observation:
        return packed_to(self._observe(), self._device)

    def step(self, action: Tensor) -> Step:
        with self._generators:
            return packed_to(self._step(action.cpu().numpy()), self._device)

    @abstractmethod
    def _observe(self) -> Observation: ...

    @abstractmethod
    def _step(self, action: Array) -> Step: ...

    def skip_signals(self, names: Iterable[str]) -> None:
        self.game.unread_signals = frozenset(names)

    def set_level(self, level: float) -> None:
        self.game.set_level(level)

    def set_env_levels(self, levels: Tensor) -> None:
        self.game.set_env_levels(levels.cpu().numpy())

    def state_dict(self) -> dict[str, Any] | None:
        arrays = self.game.arrays()
        if arrays is None:
            return None
        game = {name: array.copy() for name, array in arrays.items()}
        return {"game": game, "episode": self._episode.copy(), "random": self._generators.cpu}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, array in (self.game.arrays() or {}).items():
            # A game may have gained state since the checkpoint was written.
            array[...] = state["game"].get(name, array)
        self._episode[:] = state["episode"]
        self._generators.cpu = state.get("random", self._generators.cpu)

    def close(self) -> None:
        close_or_warn(self.game)

    def _check_finite(self, field: str, values: Array, rows: Rows | None = None) -> None:
        finite = np.isfinite(values)
        if not finite.all():
            place = tuple(np.argwhere(~finite)[0])
            row = place[0] if rows is None else rows[place[0]]
            raise UserError(f"Environment {row} returned {values[place]} in its {field}.")

    def _check_mask(self, mask: Array) -> None:
        """`mask` is [environments, ..., actions]."""
        can_act = mask.any(-1)
        if not can_act.all():
            row = np.argwhere(~can_act)[0, 0]
            raise UserError(f"The action mask of environment {row} has no legal action.")
