"""Continuous actions: stand where the peer's throw will land, in a wind that changes."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from benchmarks.small_games.habits import PayoutSettings, habit_pools
from environment import GAMES, Game, Outcome, Pools, Seat
from environment.common.arrays import Array, Rows

_ANGLES = np.arange(8) * np.pi / 4
SPOTS = np.round(0.5 * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1), 3)
WIND, SCATTER = 0.4, 0.2


def best_return(episodes: int, periods: int = 200_000) -> float:
    """That of standing on the posterior mean, by simulation."""
    random = np.random.default_rng(0)
    throws = random.choice(SPOTS, periods) + random.normal(0, SCATTER, (episodes, periods, 2))
    belief, total = np.full((periods, len(SPOTS)), 1 / len(SPOTS)), 0.0
    for throw in throws:
        total -= np.square(throw - belief @ SPOTS).sum(1).mean()
        belief *= np.exp(-np.square(throw[:, None] - SPOTS).sum(2) / (2 * SCATTER**2))
        belief /= belief.sum(1, keepdims=True)
    return total / episodes


@GAMES.register("Catch")
class Catch(Game):
    """The ego sees the wind, and after its one move the throw. It loses the squared miss."""

    Settings = PayoutSettings
    horizon = 1

    def __init__(self, settings: PayoutSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        seen, place = spaces.Box(-np.inf, np.inf, (4,)), spaces.Box(-1, 1, (2,))
        self.seats = Seat("catcher", seen, place), Seat("thrower", seen, place)
        self._seen = np.zeros((num_envs, 4), np.float32)
        self._random = np.random.default_rng(seed)

    def pools(self) -> Pools:
        return habit_pools(SPOTS.tolist())

    def reset(self, rows: Rows) -> None:
        self._seen[rows, :2] = self._random.uniform(-WIND, WIND, (len(rows), 2))
        self._seen[rows, 2:] = 0

    def observe(self, rows: Rows, seat: int) -> Array:
        return np.asarray(self._seen[rows])

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        lands = actions[1] + self._seen[rows, :2] + self._random.normal(0, SCATTER, (len(rows), 2))
        self._seen[rows, 2:] = lands
        reward = -self.settings.payout * np.square(actions[0] - lands).sum(1)
        is_over = np.ones(len(rows), bool)
        return Outcome(np.stack([reward] * 2, 1), is_over, ~is_over)
