"""What the Gymnasium and PettingZoo games share."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from environment.adapters.peers import random_actions
from environment.adapters.reading import flat_mask, without_mask
from environment.adapters.settings import OutsideSettings
from environment.adapters.simulators import LocalSimulators, WorkerSimulators
from environment.adapters.worker_count import worker_count
from environment.common.arrays import Array, Rows, child_seed
from environment.common.errors import UserError
from environment.common.global_random import global_generators_kept
from environment.game import Game, Seat
from environment.spaces import ActionSpec, describe, flat_size

TIMED_STEPS = 8


class Simulator:
    """One copy of an outside environment. It may live in a worker, so each method that the game
    calls takes one argument and returns what can be pickled."""

    env: Any
    seats: tuple[Seat, ...]
    horizon: int | None = None
    step_seconds: float | None = None
    has_levels = False

    def __init__(self, name: str, settings: OutsideSettings, seed: int) -> None:
        self._seed: int | None = seed

    def describe(self, _: None) -> tuple[tuple[Seat, ...], int | None, float | None, bool]:
        return self.seats, self.horizon, self.step_seconds, self.has_levels

    def frame(self, _: None) -> Array:
        picture = self.env.render() if self.env.render_mode == "rgb_array" else None
        if np.ndim(picture) != 3:  # type: ignore[arg-type]
            raise UserError("it draws no frames. They need its render_mode to be rgb_array.")
        return np.ascontiguousarray(np.asarray(picture)[..., :3], np.uint8)

    def _reset_env(self) -> Any:
        """Only the first episode is seeded; later ones continue its random stream."""
        seed, self._seed = self._seed, None
        return self.env.reset(seed=seed)


class OutsideGame(Game):
    """A game whose copies are Python objects of another library."""

    name: ClassVar[str]
    simulator: ClassVar[type[Simulator]]
    settings: OutsideSettings

    def __init__(self, settings: OutsideSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        build = partial(self.simulator, self.name, settings)
        self.workers = worker_count(settings.use_dummy_vec_env, num_envs, self._time_a_step)
        self.simulators = (
            WorkerSimulators(build, num_envs, self.workers, seed)
            if self.workers
            else LocalSimulators(build)
        )
        try:
            rows = list(range(num_envs))
            self.simulators.call("open", rows, [child_seed(seed, row) for row in rows])
            facts = self.simulators.call("describe", [0], [None])[0]
            seats, self.horizon, self.step_seconds, self.has_levels = facts
            self.seats = tuple(
                Seat(seat.name, without_mask(seat.observation_space), seat.action_space)
                for seat in seats
            )
            self._forms = [describe(seat.observation_space) for seat in self.seats]
            self._actions = [ActionSpec.of(seat.action_space) for seat in self.seats]
        except BaseException:
            self.close()
            raise
        self._obs = [np.zeros((num_envs, flat_size(form)), np.float32) for form in self._forms]
        self._masks: list[Array | None] = [None] * len(self.seats)
        self._has_masks: bool | None = None
        self._signal_names: dict[str, float] = {}

    def observe(self, rows: Rows, seat: int) -> Array:
        return self._obs[seat][rows]

    def action_mask(self, rows: Rows, seat: int) -> Array | None:
        masks = self._masks[seat]
        return None if masks is None else masks[rows]

    def set_level(self, level: float) -> None:
        self.simulators.call("set_level", list(range(self.num_envs)), [level] * self.num_envs)

    def frame(self, row: int) -> Array:
        """[height, width, 3] uint8. The game must be made with `settings.for_video()`."""
        picture: Array = self.simulators.call("frame", [row], [None])[0]
        return picture

    def close(self) -> None:
        self.simulators.close()

    def _each_action(self, actions: Array, seat: int) -> Any:
        is_number = isinstance(self.seats[seat].action_space, spaces.Discrete)
        return actions.tolist() if is_number else actions

    def _expect_masks(self, has_masks: bool) -> None:
        """The first reset decides, so that learners get masks at every step or at none."""
        self._has_masks = has_masks
        for seat, action in enumerate(self._actions):
            if has_masks and not action.continuous:
                self._masks[seat] = np.ones((self.num_envs, action.width), bool)

    def _keep_mask(self, row: int, seat: int, mask: Any, ended: bool) -> None:
        masks = self._masks[seat]
        if masks is not None:
            masks[row] = True if mask is None else flat_mask(mask, masks.shape[1], row)
            # A bootstrap from the final observation needs some action to be legal.
            if ended and not masks[row].any():
                masks[row] = True
        elif mask is not None and not self._actions[seat].continuous:
            raise UserError(f"Environment {row} gives action masks, but gave none at its reset.")

    def _signals(self, numbers: Sequence[Mapping[str, float]]) -> dict[str, Array]:
        """Every key seen so far, as 0 where a row lacks it."""
        if not self._signal_names and not any(numbers):
            return {}
        for each in numbers:
            self._signal_names.update(each)
        return {
            name: np.array([each.get(name, 0.0) for each in numbers], np.float32)
            for name in self._signal_names
        }

    def _time_a_step(self) -> float:
        """The time of one step, taken on a copy that is then thrown away."""
        settings = self.settings.model_copy(update={"use_dummy_vec_env": True})
        row, rng, seconds = np.zeros(1, np.int64), np.random.default_rng(0), []
        with global_generators_kept(), closing(type(self)(settings, 1, 0)) as game:
            assert isinstance(game.simulators, LocalSimulators)
            try:
                game.reset(row)
                for _ in range(TIMED_STEPS):
                    actions = [
                        random_actions(spec, rng.random((1, spec.parts)), game.action_mask(row, at))
                        for at, spec in enumerate(game._actions)
                    ]
                    outcome = game.step(row, actions)
                    seconds.append(game.simulators.last_call_seconds)
                    if outcome.terminated[0] or outcome.truncated[0]:
                        game.reset(row)
            except UserError:
                return 0.0  # A real copy that fails so will be named, with its row.
        return float(np.median(seconds))
