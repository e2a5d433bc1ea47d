"""Overcooked as a batched game."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows
from environment.common.errors import UserError
from environment.game import GAMES, Game, GameSettings, Outcome, Seat
from environment.overcooked import observations, rules
from environment.overcooked.advice import advise, ways_to_look
from environment.overcooked.kitchen import FLOOR
from environment.overcooked.paths import distance_table
from environment.overcooked.pools import draw_pools
from environment.overcooked.settings import OvercookedSettings
from environment.overcooked.state import (
    ALL_FOODS,
    INTERACT,
    KINDS,
    NOTHING,
    build_layout,
    new_state,
)
from environment.pools.peers import Pools

_NEAR = 3


@GAMES.register("Overcooked")
class Overcooked(Game):
    Settings = OvercookedSettings
    is_default = True
    settings: OvercookedSettings
    channel_axis = "first"

    def __init__(self, settings: OvercookedSettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.layout = layout = build_layout(settings.env_config, settings.fully_observed)
        self.state = new_state(layout, num_envs, seed)
        self.horizon = layout.horizon
        self.distance = distance_table(layout.tile, layout.width)
        self._has_key_point = bool(layout.key_point.any())
        self._teacher_is_silent = np.zeros(num_envs, bool)
        self._ways_to_look = ways_to_look(layout, self.distance)
        self.signals = ("success", "desire_reward", "advice", "advice_with_look")
        self.signals += ("key_point",) * self._has_key_point
        self.signals += ("straying",) * (settings.multi_agent > 1)
        self._size = observations.vector_size(layout, flags=not settings.fully_observed)
        grid_shape = (observations.GRID_CHANNELS, layout.height, layout.width)
        shape = grid_shape if settings.obs_type == "grid" else (self._size,)
        self.seats = tuple(
            Seat(
                f"cook_{cook}", spaces.Box(-1, 1, shape, np.float32), spaces.Discrete(INTERACT + 1)
            )
            for cook in range(2)
        )

    def pools(self) -> Pools:
        return draw_pools(self.settings)

    def begin_period(self, rows: Rows) -> None:
        """A peer then puts its own desire in this one's place."""
        self.state.desire[rows] = self.settings.desire_id or ALL_FOODS
        self._teacher_is_silent[rows] = self._has_key_point

    def on_assign(self, rows: Rows, trained_with: GameSettings) -> None:
        self.state.desire[rows] = getattr(trained_with, "desire_id", None) or ALL_FOODS

    def reset(self, rows: Rows) -> None:
        rules.reset(self.layout, self.state, rows)

    def observe(self, rows: Rows, seat: int) -> Array:
        if self.settings.obs_type == "grid":
            return observations.grid(self.layout, self.state, rows, seat)
        flags = not self.settings.fully_observed
        return observations.vector(self.layout, self.state, rows, seat, flags, self._size)

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        signals = {} if "advice" in self.unread_signals else self._advice(rows)
        reward, desired, delivered, timed_out, at_key_point = rules.step(
            self.layout, self.state, rows, actions[0], actions[1]
        )
        self._teacher_is_silent[rows] &= ~(delivered | timed_out)
        signals |= {"success": delivered, "desire_reward": desired}
        if self._has_key_point:
            signals["key_point"] = at_key_point
        if self.settings.multi_agent > 1:
            signals["straying"] = self._straying(rows)
        return Outcome(reward, delivered, timed_out, signals)

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict() | {"teacher_is_silent": self._teacher_is_silent}

    def start_from(self, row: int, state: Any) -> None:
        """`state` has `cooks`, two [x, y], and `items`, each with a `kind` and an [x, y] `at`."""
        kinds = [KINDS[kind] for kind in self.layout.kind]
        try:
            items = sorted(state["items"], key=lambda item: kinds.index(item["kind"]))
            cooks = [self._cell(position, on_floor=True) for position in state["cooks"]]
            cells = [self._cell(item["at"], on_floor=False) for item in items]
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"The state does not fit this kitchen: {error}") from None
        if [item["kind"] for item in items] != kinds or len(cooks) != 2:
            raise UserError(f"The state needs two cooks and these items: {', '.join(kinds)}.")
        if len({*cooks, *cells}) < len(cooks) + len(cells):
            raise UserError("The state puts two things on one cell.")
        self.reset(np.array([row]))
        self.state.cook[row], self.state.item_cell[row] = cooks, cells
        self.state.lying[row] = NOTHING
        self.state.lying[row, cells] = range(len(cells))

    def _advice(self, rows: Rows) -> dict[str, Array]:
        advice = advise(self.layout, self.state, self.distance, self._teacher_is_silent, rows)
        look = self._ways_to_look[self.state.cook[rows, 0]]
        with_look = np.where(self._teacher_is_silent[rows], look, advice)
        return {"advice": advice, "advice_with_look": with_look}

    def _straying(self, rows: Rows) -> Array:
        """How many cells beyond `_NEAR` the second cook is from the delivery."""
        here = np.divmod(self.state.cook[rows, 1], self.layout.width)
        there = divmod(self.layout.delivery, self.layout.width)
        return np.asarray(np.maximum(abs(here[0] - there[0]) + abs(here[1] - there[1]) - _NEAR, 0))

    def _cell(self, position: Sequence[int], on_floor: bool) -> int:
        x, y = map(int, position)
        cell = y * self.layout.width + x
        is_inside = 0 <= x < self.layout.width and 0 <= y < self.layout.height
        if not is_inside or (self.layout.tile[cell] == FLOOR) != on_floor:
            raise ValueError(f"{list(position)} is not {'floor' if on_floor else 'a counter'}.")
        return cell
