"""One copy of an outside environment, played move by move, whatever its library."""

import pickle
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.adapters import reading
from environment.adapters.settings import AdapterSettings
from environment.common.arrays import Array
from environment.common.errors import UserError
from environment.game import Seat
from environment.spaces import ActionSpec


@dataclass(slots=True)
class Report:
    """What a reset or a move led to, by seat. It shares no array with the environment."""

    reward: list[float]
    obs: dict[int, tuple[Any, Array | None]] = field(default_factory=dict)
    """The observation and the mask of each seat that has a new one."""
    to_move: list[int] = field(default_factory=list)
    left: dict[int, bool] = field(default_factory=dict)
    """The seats whose episodes have just ended, and whether each was only truncated."""
    is_over: bool = False
    """Whether the environment must be reset."""
    numbers: dict[str, float] = field(default_factory=dict)
    """From the ego's `info`."""


class Simulator(ABC):
    """It may live in a worker, so each public method takes one argument and returns what can be
    pickled. A subclass only translates its library's `reset` and `step`."""

    horizon: int | None = None

    def __init__(
        self, env: Any, seats: Sequence[Seat], settings: AdapterSettings, seed: int, limit: Any
    ) -> None:
        """After `limit` moves, if it is not None, the episode is truncated."""
        self.env, self.seats, self._ego = env, tuple(seats), settings.player_id
        if self._ego >= len(seats):
            raise UserError(
                f"--player-id must be below {len(seats)}, the number of seats "
                f"({', '.join(seat.name for seat in seats)})."
            )
        if limit is not None and not (type(limit) is int and limit > 0):
            raise UserError(f"max_episode_steps must be a whole number above 0, not {limit!r}.")
        for seat in seats:
            for space in (seat.observation_space, seat.action_space):
                if not isinstance(space, spaces.Space):
                    raise UserError(
                        f"the observation_space and action_space of {seat.name} must come from "
                        f"gymnasium.spaces, and one is {reading.kind_of(space)}."
                    )
            seat.action_space.seed(seed)
        self._seed: int | None = seed
        self._actions = [ActionSpec.of(seat.action_space) for seat in seats]
        self._ends_with_ego, self._limit, self._moves = settings.multi_agent == 1, limit, 0
        self._movers: list[int] = []
        self._is_over = False
        self._infos: dict[int, dict[Any, Any]] = {}
        self._numbers = reading.InfoReader()
        self._ask_mask = method if callable(method := self._find("action_masks")) else None

    def describe(self, _: None) -> tuple[tuple[Seat, ...], int | None, float | None, bool]:
        """The seats, the horizon, the seconds that a step lasts, and whether it has levels."""
        seconds = float(dt) if isinstance(dt := self._find("dt"), float) else None
        return self.seats, self._limit or self.horizon, seconds, callable(self._find("set_level"))

    def reset(self, _: None) -> Report:
        report = Report([0.0] * len(self.seats))
        self._start(report)
        self._numbers, self._moves = reading.InfoReader(), 0
        self._movers, self._is_over = report.to_move, report.is_over
        return report

    def step(self, actions: Sequence[Any]) -> Report:
        """`actions` has an entry for every seat."""
        report = Report([0.0] * len(self.seats), is_over=self._is_over)
        if not report.is_over:
            self._move(report, {seat: actions[seat] for seat in self._movers})
            self._moves += 1
        if self._moves == self._limit and not report.is_over:
            self._truncate(report)
        if report.is_over or self._ego in report.left:
            report.numbers |= self._numbers.end_episode()
            report.is_over |= self._ends_with_ego
        self._movers, self._is_over = report.to_move, report.is_over
        return report

    def info(self, seat: int) -> dict[Any, Any]:
        """What cannot be pickled is left out in this process too, so workers change nothing."""
        copied = {}
        for key, value in self._infos.get(seat, {}).items():
            with suppress(Exception):
                copied[key] = pickle.loads(pickle.dumps(value))
        return copied

    def state(self, _: None) -> Any:
        # Gymnasium has no such method, but many of its environments have the attribute.
        with suppress(NotImplementedError):
            if (state := self._find("state")) is not None:
                return reading.snapshot(state() if callable(state) else state)
        raise UserError("it has no state() for turn.state() to call.")

    def set_level(self, level: float) -> None:
        self._find("set_level")(level)

    def frame(self, _: None) -> Array:
        picture = self.env.render() if self._find("render_mode") == "rgb_array" else None
        if np.ndim(picture) != 3:  # type: ignore[arg-type]
            raise UserError("it draws no frames. They need its render_mode to be rgb_array.")
        return np.array(np.asarray(picture)[..., :3], np.uint8, order="C")

    @abstractmethod
    def _start(self, report: Report) -> None:
        """Reset the environment, and fill in the report."""

    @abstractmethod
    def _move(self, report: Report, actions: dict[int, Any]) -> None:
        """Play the actions of the seats that were to move, and fill in the report."""

    def _truncate(self, report: Report) -> None:
        report.left |= dict.fromkeys(report.to_move, True)
        report.to_move, report.is_over = [], True

    def _find(self, name: str) -> Any:
        """An attribute of the environment or of one of its wrappers, or None."""
        if hasattr(type(self.env), "has_wrapper_attr"):
            return self.env.get_wrapper_attr(name) if self.env.has_wrapper_attr(name) else None
        return getattr(self.env if hasattr(self.env, name) else self.env.unwrapped, name, None)

    def _reset_env(self) -> Any:
        """Only the first episode is seeded; later ones continue its random stream."""
        seed, self._seed = self._seed, None
        try:
            return self.env.reset(seed=seed)
        except TypeError as error:
            if re.search("unexpected keyword argument '(seed|options)'", str(error)):
                raise UserError(
                    f"its reset() must take seed=None, options=None: {error}."
                ) from None
            raise

    def _see(
        self, report: Report, seat: int, observation: Any, info: Any, mask: Any = None
    ) -> None:
        """Copy at once: the environment may refill the same objects for the next seat."""
        info = self._infos[seat] = dict(reading.require_mapping(info, "info"))
        if mask is None:
            mask = reading.find_mask(observation, info)
        flags = None if mask is None else self._read_mask(seat, mask)
        report.obs[seat] = reading.snapshot(observation), flags
        if info and seat == self._ego:
            report.numbers = self._numbers.read(info)

    def _read_mask(self, seat: int, mask: Any) -> Array | None:
        action = self._actions[seat]
        return None if mask is None or not action.has_choices else reading.read_mask(mask, action)

    @staticmethod
    def _has_left(report: Report, seat: int, terminated: Any, truncated: Any) -> bool:
        """Read a seat's flags, and note it if they end its episode."""
        terminated = reading.read_flag(terminated, "terminated")
        if ended := terminated or reading.read_flag(truncated, "truncated"):
            report.left[seat] = not terminated
        return ended
