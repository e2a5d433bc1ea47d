"""Predator-prey as a batched game."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows, random_streams
from environment.common.errors import UserError
from environment.game import GAMES, Game, Outcome, Seat
from environment.pools.peers import Pools
from environment.predator_prey import rules
from environment.predator_prey.pools import draw_pools
from environment.predator_prey.rules import AGENTS, DIRECTIONS, FIRST_TOWER, PREDATORS, TOWERS
from environment.predator_prey.settings import PredatorPreySettings

_SEAT_NAMES = ("predator_0", "predator_1", "prey_0", "prey_1")
_FARTHEST = 1e6


@GAMES.register("MPE")
class PredatorPrey(Game):
    Settings = PredatorPreySettings
    settings: PredatorPreySettings

    def __init__(self, settings: PredatorPreySettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.rules = rules.Rules(
            horizon=settings.horizon,
            init_radius=float(settings.init_radius),
            obs_radius=float(settings.obs_radius),
            shaped_reward=settings.shaped_reward,
            collide_reward=settings.collide_reward,
            stay_caught=settings.collide_reward_once,
        )
        towers = TOWERS if settings.watch_tower else TOWERS[:0]
        bodies = np.vstack([np.zeros((FIRST_TOWER, 2)), towers])
        self.state = rules.State(
            position=np.tile(bodies, (num_envs, 1, 1)),
            velocity=np.zeros((num_envs, AGENTS, 2)),
            caught=np.zeros((num_envs, AGENTS - PREDATORS), bool),
            time=np.zeros(num_envs, np.int64),
            order=np.tile(np.arange(AGENTS - 1), (num_envs, 1)),
            streams=random_streams(seed, num_envs),
        )
        self.horizon = settings.horizon
        self.signals = ("success", "key_point") if settings.watch_tower else ("success",)
        self.peer_order = self.state.order if settings.shuffle_agents else None
        shape = (rules.obs_size(len(bodies)),)
        self.seats = tuple(
            Seat(name, spaces.Box(-np.inf, np.inf, shape), spaces.Discrete(len(DIRECTIONS)))
            for name in _SEAT_NAMES
        )

    def pools(self) -> Pools:
        return draw_pools(self.settings)

    def begin_period(self, rows: Rows) -> None:
        if self.settings.shuffle_agents:
            rules.shuffle(self.state, rows)

    def reset(self, rows: Rows) -> None:
        rules.reset(self.rules, self.state, rows)

    def observe(self, rows: Rows, seat: int) -> Array:
        return rules.observe(self.rules, self.state, rows, seat)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        reward, all_caught, timed_out, at_tower = rules.step(
            self.rules, self.state, rows, np.array(actions, np.int64)
        )
        signals = dict(zip(self.signals, (all_caught, at_tower), strict=False))
        return Outcome(reward, all_caught, timed_out, signals)

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict()

    def start_from(self, row: int, state: Any) -> None:
        """`state` has `agents`, four [x, y] in seat order, and `obstacles`, two [x, y]."""
        agents = _positions(state, "agents", AGENTS)
        obstacles = _positions(state, "obstacles", FIRST_TOWER - AGENTS)
        self.reset(np.array([row]))
        self.state.position[row, :FIRST_TOWER] = np.vstack([agents, obstacles])


def _positions(state: Any, key: str, count: int) -> Array:
    try:
        positions = np.array(state[key], float)
    except (KeyError, IndexError, TypeError, ValueError):
        positions = np.zeros(0)
    if positions.shape != (count, 2) or not (np.abs(positions) <= _FARTHEST).all():
        raise UserError(f"The state needs `{key}`: {count} pairs [x, y] within ±{_FARTHEST:,.0f}.")
    return positions
