"""A clue that must be fetched: the sign that names the peer's door is at a corridor's far end."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium import spaces

from benchmarks.small_games.habits import PayoutSettings, habit_pools
from environment import GAMES, Game, Outcome, Pools, Seat
from environment.common.arrays import Array, Rows

DOORS, SIGN, STEP_COST = 6, 5, 0.05
BACK, FORWARD = DOORS, DOORS + 1


def best_return(episodes: int) -> float:
    """Walk to the sign and back once, and open the right door in every episode."""
    return 1 - STEP_COST - 2 * SIGN * STEP_COST / episodes


@GAMES.register("Corridor")
class Corridor(Game):
    """The doors are at cell 0. Opening one ends the episode, and the peer's pays 1."""

    Settings = PayoutSettings
    horizon = 20

    def __init__(self, settings: PayoutSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        seen = spaces.Box(0, 1, (SIGN + 1 + DOORS,))
        self.seats = (
            Seat("seeker", seen, spaces.Discrete(DOORS + 2)),
            Seat("hider", seen, spaces.Discrete(DOORS)),
        )
        self.cell, self.door, self.time = self._state = np.zeros((3, num_envs), np.int64)

    def pools(self) -> Pools:
        return habit_pools(range(DOORS))

    def reset(self, rows: Rows) -> None:
        self._state[:, rows] = 0

    def observe(self, rows: Rows, seat: int) -> Array:
        cell = self.cell[rows]
        sign = np.eye(DOORS)[self.door[rows]] * (cell == SIGN)[:, None]
        return np.hstack([np.eye(SIGN + 1)[cell], sign], dtype=np.float32)

    def action_mask(self, rows: Rows, seat: int) -> Array | None:
        cell = self.cell[rows]
        return None if seat else np.stack([*[cell == 0] * DOORS, cell > 0, cell < SIGN], 1)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        move, self.door[rows] = actions
        self.cell[rows] += (move == FORWARD).astype(int) - (move == BACK)
        self.time[rows] += 1
        reward = self.settings.payout * ((move == self.door[rows]) - STEP_COST)
        return Outcome(np.stack([reward] * 2, 1), move < DOORS, self.time[rows] == self.horizon)

    def arrays(self) -> Mapping[str, Array]:
        return {"state": self._state}
