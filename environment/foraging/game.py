"""Level-based foraging as a batched game."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows, random_streams
from environment.foraging import rules, starts
from environment.foraging.offsets import PER_PAIR, with_offsets
from environment.foraging.pools import draw_pools
from environment.foraging.settings import ForagingSettings
from environment.foraging.state import MOVES, Rules, State
from environment.game import GAMES, Game, Outcome, Seat
from environment.pools.peers import Pools


@GAMES.register("Foraging")
class Foraging(Game):
    Settings = ForagingSettings
    settings: ForagingSettings
    signals = ("success",)

    def __init__(self, settings: ForagingSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.rules = Rules(
            size=settings.grid_size,
            horizon=settings.horizon,
            max_player_level=settings.max_player_level,
            coop=settings.coop,
            solo_foods=settings.solo_foods,
            shared_reward=settings.shared_reward,
            jumanji=settings.rule_set == "jumanji",
        )
        players, foods = settings.num_players, settings.num_foods
        self.state = State(
            players=np.zeros((num_envs, players, 3), np.int64),
            foods=np.zeros((num_envs, foods, 3), np.int64),
            total_level=np.zeros(num_envs, np.int64),
            time=np.zeros(num_envs, np.int64),
            streams=random_streams(seed, num_envs),
        )
        self.horizon = settings.horizon
        edge = settings.grid_size - 1
        levels = [starts.max_food_level(self.rules, players)] * foods
        levels += [settings.max_player_level] * players
        low = np.array([(-1, -1, 0)] * len(levels), np.float32).ravel()
        high = np.array([(edge, edge, level) for level in levels], np.float32).ravel()
        if settings.food_offsets:
            farthest = np.full(PER_PAIR * foods * players, 2 * edge, np.float32)
            low, high = np.concatenate([low, -farthest]), np.concatenate([high, farthest])
        self.seats = tuple(
            Seat(f"player_{seat}", spaces.Box(low, high), spaces.Discrete(len(MOVES)))
            for seat in range(players)
        )

    def pools(self) -> Pools:
        return draw_pools(self.settings)

    def reset(self, rows: Rows) -> None:
        starts.reset(self.rules, self.state, rows)

    def observe(self, rows: Rows, seat: int) -> Array:
        settings = self.settings
        obs = rules.observe(self.rules, self.state, rows, seat, settings.sight_of(seat))
        return with_offsets(obs, settings.num_foods) if settings.food_offsets else obs

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        reward, all_eaten, timed_out = rules.step(
            self.rules, self.state, rows, np.array(actions, np.int64)
        )
        return Outcome(reward, all_eaten, timed_out, {"success": all_eaten})

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict()

    def start_from(self, row: int, state: Any) -> None:
        """`state` has `players`, in seat order, and `foods`: lists of [row, column, level]."""
        starts.start_from(self.rules, self.state, row, state)
