"""A Gymnasium or PettingZoo environment as a game, with a seat for each of its agents."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from environment.adapters.lookup import find_factory
from environment.adapters.peers import RandomPeer
from environment.adapters.placement import open_simulators
from environment.adapters.reading import flatten_each, without_mask
from environment.adapters.settings import AdapterSettings
from environment.adapters.simulator import Report
from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.game import Game, Outcome, Seat
from environment.pictures import shrunk_space
from environment.pools.peers import PeerSet, PeerSpec, Pools
from environment.spaces import ActionSpec, describe, flat_size


class OutsideGame(Game):
    """A game whose environments are Python objects of another library."""

    Settings = AdapterSettings
    name: ClassVar[str]
    settings: AdapterSettings

    def __init__(self, settings: AdapterSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        find_factory(self.name)  # A wrong name is no failure of environment 0.
        self.simulators, self.notes = open_simulators(self.name, settings, num_envs, seed)
        self.workers = self.simulators.workers
        try:
            seats, self.horizon, self.step_seconds, self.has_levels = self._ask("describe", 0)
            self.seats = tuple(map(self._as_learners_see, seats))
            self._forms = [describe(seat.observation_space) for seat in self.seats]
            self._actions = [ActionSpec.of(seat.action_space) for seat in self.seats]
        except BaseException:
            self.close()
            raise
        self._obs = [np.zeros((num_envs, flat_size(form)), np.float32) for form in self._forms]
        self._raw: list[list[Any]] = [[None] * num_envs for _ in self.seats]
        self._masks: list[Array | None] = [None] * len(self.seats)
        self._has_masks: bool | None = None
        self._to_move = np.zeros((num_envs, len(self.seats)), bool)
        self._starting_reward = np.zeros((num_envs, len(self.seats)))
        self._signal_names: dict[str, float] = {}

    def pools(self) -> Pools:
        pool = [PeerSet((PeerSpec(RandomPeer, {}, "random"),) * (len(self.seats) - 1))]
        return Pools(pool, pool, pool) if self.takes_turns else Pools()

    def reset(self, rows: Rows) -> None:
        reports = self.simulators.call("reset", rows.tolist(), [None] * len(rows))
        if self._has_masks is None:
            masks = (mask for report in reports for _, mask in report.obs.values())
            self._expect_masks(any(mask is not None for mask in masks))
        for obs in self._obs:
            obs[rows] = 0
        self._keep(rows, reports)
        self._starting_reward[rows] = [report.reward for report in reports]

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        by_seat = (spec.members(each) for spec, each in zip(self._actions, actions, strict=True))
        reports = self.simulators.call("step", rows.tolist(), list(zip(*by_seat, strict=True)))
        self._keep(rows, reports)
        reward = self._starting_reward[rows] + [report.reward for report in reports]
        self._starting_reward[rows] = 0
        terminated, truncated = np.zeros((2, *reward.shape), bool)
        for at, report in enumerate(reports):
            if report.is_over:
                terminated[at] = True
            for seat, was_cut in report.left.items():
                terminated[at, seat], truncated[at, seat] = not was_cut, was_cut
        seats = self.settings.player_id if self.settings.multi_agent == 1 else slice(None)
        signals = self._signals([report.numbers for report in reports])
        return Outcome(reward, terminated[:, seats], truncated[:, seats], signals)

    def observe(self, rows: Rows, seat: int) -> Array:
        return self._obs[seat][rows]

    def to_move(self, rows: Rows) -> Array | None:
        return self._to_move[rows] if self.takes_turns else None

    @property
    def takes_turns(self) -> bool:
        """Any of several agents may wait or leave."""
        return len(self.seats) > 1

    def action_mask(self, rows: Rows, seat: int) -> Array | None:
        masks = self._masks[seat]
        return None if masks is None else masks[rows]

    def raw_observation(self, row: int, seat: int) -> Any:
        """A copy of what the environment gave, action mask included."""
        return self._raw[seat][row]

    def info_for(self, row: int, seat: int) -> dict[Any, Any]:
        return dict(self._ask("info", row, seat))

    def state_of(self, row: int) -> Any:
        return self._ask("state", row)

    def set_level(self, level: float) -> None:
        self.simulators.call("set_level", list(range(self.num_envs)), [level] * self.num_envs)

    def frame(self, row: int) -> Array:
        """[height, width, 3] uint8. The game must be made with `settings.for_video()`."""
        picture: Array = self._ask("frame", row)
        return picture

    def close(self) -> None:
        self.simulators.close()

    def _as_learners_see(self, seat: Seat) -> Seat:
        space = shrunk_space(without_mask(seat.observation_space), self.settings.picture_size)
        return Seat(seat.name, space, seat.action_space)

    def _ask(self, method: str, row: int, argument: Any = None) -> Any:
        return self.simulators.call(method, [row], [argument])[0]

    def _keep(self, rows: Rows, reports: list[Report]) -> None:
        self._to_move[rows] = False
        seeing: list[list[int]] = [[] for _ in self.seats]
        for row, report in zip(rows.tolist(), reports, strict=True):
            movers = () if report.is_over else report.to_move
            for seat in movers:
                if seat not in report.obs:
                    raise UserError(
                        f"Environment {row} gave no observation for {self.seats[seat].name}."
                    )
                self._to_move[row, seat] = True
            for seat, (observation, mask) in report.obs.items():
                if observation is not None or seat in movers:
                    self._raw[seat][row] = observation
                    seeing[seat].append(row)
                if self._has_masks or mask is not None:
                    self._keep_mask(row, seat, mask, seat not in movers)
        for seat, observers in enumerate(seeing):
            if observers:
                raw = [self._raw[seat][row] for row in observers]
                form, side = self._forms[seat], self.settings.picture_size
                self._obs[seat][observers] = flatten_each(form, raw, observers, side)

    def _expect_masks(self, has_masks: bool) -> None:
        """The first reset decides, so that learners get masks at every step or at none."""
        self._has_masks = has_masks
        for seat, action in enumerate(self._actions):
            if has_masks and action.has_choices:
                self._masks[seat] = np.ones((self.num_envs, action.width), bool)

    def _keep_mask(self, row: int, seat: int, mask: Array | None, ended: bool) -> None:
        masks = self._masks[seat]
        if masks is not None:
            # A bootstrap from the final observation needs some action to be legal.
            masks[row] = True if mask is None or (ended and not mask.any()) else mask
        elif mask is not None:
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
