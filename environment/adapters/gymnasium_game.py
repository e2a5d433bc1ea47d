"""A Gymnasium environment as a game of one seat."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from environment.adapters.importing import import_module
from environment.adapters.outside_game import OutsideGame, Simulator
from environment.adapters.reading import InfoReader, find_mask, flatten_each
from environment.adapters.settings import GymnasiumSettings, OutsideSettings
from environment.common.arrays import Array, Rows
from environment.common.errors import UserError, did_you_mean
from environment.game import Outcome, Seat
from environment.pool import Pools


class GymnasiumSimulator(Simulator):
    def __init__(self, name: str, settings: OutsideSettings, seed: int) -> None:
        super().__init__(name, settings, seed)
        options: dict[str, Any] = settings.model_copy(deep=True).env_kwargs
        self.env = env = gymnasium.make(registered_id(name), **options)
        self.seats = (Seat("agent", env.observation_space, env.action_space),)
        self.horizon = env.spec.max_episode_steps if env.spec else None
        env.action_space.seed(seed)
        has_method = env.has_wrapper_attr("action_masks")
        self._ask_mask = env.get_wrapper_attr("action_masks") if has_method else None
        self.has_levels = env.has_wrapper_attr("set_level")
        period = env.get_wrapper_attr("dt") if env.has_wrapper_attr("dt") else None
        self.step_seconds = float(period) if isinstance(period, float) else None
        self._info = InfoReader()

    def set_level(self, level: float) -> None:
        self.env.get_wrapper_attr("set_level")(level)

    def reset(self, _: None) -> tuple[Any, Any]:
        start = self._reset_env()
        if not (isinstance(start, tuple) and len(start) == 2 and isinstance(start[1], Mapping)):
            raise UserError("its reset() must return (observation, info), as Gymnasium asks.")
        observation, info = start
        self._info = InfoReader()
        return observation, self._ask_mask() if self._ask_mask else find_mask(observation, info)

    def step(self, action: Any) -> tuple[Any, Any, float, bool, bool, dict[str, float]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        terminated, truncated = bool(terminated), bool(truncated)
        return (
            observation,
            self._ask_mask() if self._ask_mask else find_mask(observation, info),
            float(reward.item() if isinstance(reward, np.ndarray) else reward),
            terminated,
            truncated,
            self._info.read(info, terminated or truncated),
        )


class GymnasiumGame(OutsideGame):
    Settings = GymnasiumSettings
    simulator = GymnasiumSimulator

    def __init__(self, settings: OutsideSettings, num_envs: int, seed: int) -> None:
        registered_id(self.name)
        super().__init__(settings, num_envs, seed)

    def pools(self) -> Pools:
        return Pools()

    def reset(self, rows: Rows) -> None:
        places = rows.tolist()
        answers = self.simulators.call("reset", places, [None] * len(places))
        observations, masks = zip(*answers, strict=True)
        if self._has_masks is None:
            self._expect_masks(any(mask is not None for mask in masks))
        self._obs[0][rows] = flatten_each(self._forms[0], observations, places)
        for row, mask in zip(places, masks, strict=True):
            self._keep_mask(row, 0, mask, ended=False)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        places = rows.tolist()
        answers = self.simulators.call("step", places, self._each_action(actions[0], 0))
        observations, masks, reward, terminated, truncated, numbers = zip(*answers, strict=True)
        self._obs[0][rows] = flatten_each(self._forms[0], observations, places)
        if self._has_masks or any(mask is not None for mask in masks):
            for at, row in enumerate(places):
                self._keep_mask(row, 0, masks[at], terminated[at] or truncated[at])
        return Outcome(
            np.array(reward)[:, None],
            np.array(terminated),
            np.array(truncated),
            self._signals(numbers),
        )


def registered_id(name: str) -> str:
    """The id in `Id` or `module:Id`, once that module has had its chance to register it."""
    module, _, env_id = name.rpartition(":")
    if module:
        import_module(module)
    if env_id not in gymnasium.registry:
        nearest = did_you_mean(env_id, gymnasium.registry, prefix=f"{module}:")
        raise UserError(f"Importing {module} registered no Gymnasium id {env_id!r}.{nearest}")
    return env_id
