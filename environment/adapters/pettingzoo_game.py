"""A PettingZoo environment as a game with a seat for each of its possible agents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from environment.adapters.outside_game import OutsideGame
from environment.adapters.peers import RandomPeer
from environment.adapters.pettingzoo_simulator import PettingZooSimulator, Report, find_factory
from environment.adapters.reading import flatten_each
from environment.adapters.settings import OutsideSettings, PettingZooSettings
from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.game import Outcome
from environment.pool import PeerSet, PeerSpec, Pools


class PettingZooGame(OutsideGame):
    Settings = PettingZooSettings
    simulator = PettingZooSimulator

    def __init__(self, settings: OutsideSettings, num_envs: int, seed: int) -> None:
        find_factory(self.name)
        super().__init__(settings, num_envs, seed)
        self._to_move = np.zeros((num_envs, len(self.seats)), bool)
        self._raw: list[list[Any]] = [[None] * num_envs for _ in self.seats]
        self._starting_reward = np.zeros((num_envs, len(self.seats)))

    def pools(self) -> Pools:
        pool = [PeerSet((PeerSpec(RandomPeer, {}, "random"),) * (len(self.seats) - 1))]
        return Pools(pool, pool, pool)

    def reset(self, rows: Rows) -> None:
        reports = self.simulators.call("reset", rows.tolist(), [None] * len(rows))
        if self._has_masks is None:
            masks = (mask for report in reports for _, mask in report.seen.values())
            self._expect_masks(any(mask is not None for mask in masks))
        for obs in self._obs:
            obs[rows] = 0
        self._keep(rows, reports)
        self._starting_reward[rows] = [report.reward for report in reports]

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        by_seat = (self._each_action(each, seat) for seat, each in enumerate(actions))
        reports = self.simulators.call("step", rows.tolist(), list(zip(*by_seat, strict=True)))
        self._keep(rows, reports)
        reward = self._starting_reward[rows] + [report.reward for report in reports]
        self._starting_reward[rows] = 0
        signals = self._signals([report.numbers for report in reports])
        if self.settings.multi_agent == 1:
            endings = np.array([(report.terminated, report.truncated) for report in reports])
            return Outcome(reward, endings[:, 0], endings[:, 1], signals)
        terminated, truncated = np.zeros((2, *reward.shape), bool)
        for at, report in enumerate(reports):
            terminated[at] = not report.to_move
            for seat, was_cut in report.left.items():
                terminated[at, seat], truncated[at, seat] = not was_cut, was_cut
        return Outcome(reward, terminated, truncated, signals)

    def to_move(self, rows: Rows) -> Array:
        return self._to_move[rows]

    def raw_observation(self, row: int, seat: int) -> Any:
        """As the environment gave it, action mask included."""
        return self._raw[seat][row]

    def _keep(self, rows: Rows, reports: list[Report]) -> None:
        self._to_move[rows] = False
        seeing: list[list[int]] = [[] for _ in self.seats]
        for row, report in zip(rows.tolist(), reports, strict=True):
            over = (report.terminated or report.truncated) and self.settings.multi_agent == 1
            for seat in report.to_move:
                if seat not in report.seen:
                    raise UserError(
                        f"Environment {row} gave no observation for {self.seats[seat].name}."
                    )
                self._to_move[row, seat] = True
            for seat, (observation, mask) in report.seen.items():
                if observation is not None or (seat in report.to_move and not over):
                    self._raw[seat][row] = observation
                    seeing[seat].append(row)
                self._keep_mask(row, seat, mask, over or seat not in report.to_move)
        for seat, places in enumerate(seeing):
            if places:
                observations = [self._raw[seat][row] for row in places]
                self._obs[seat][places] = flatten_each(self._forms[seat], observations, places)
