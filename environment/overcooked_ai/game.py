"""Classic Overcooked as a batched game."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium import spaces

from environment.common.arrays import Array, Rows
from environment.game import GAMES, Game, Outcome, Seat
from environment.overcooked_ai import observations, rules
from environment.overcooked_ai.pools import draw_pools
from environment.overcooked_ai.settings import OvercookedAISettings
from environment.overcooked_ai.state import COOK_TIME, INTERACT, build_kitchen, new_state
from environment.pools.peers import Pools


@GAMES.register("OvercookedAI")
class OvercookedAI(Game):
    """Seat 0 plays the cook who starts on the layout's 1, unless `both_seats` has swapped them.
    The reward is never shaped: the makers' shaping is the signal `shaping`."""

    Settings = OvercookedAISettings
    settings: OvercookedAISettings
    horizon: int
    signals = rules.SIGNALS
    channel_axis = "last"

    def __init__(self, settings: OvercookedAISettings, num_envs: int, seed: int) -> None:
        super().__init__(settings, num_envs, seed)
        self.kitchen = kitchen = build_kitchen(settings.layout.grid)
        self.state = new_state(kitchen, num_envs)
        self.horizon = settings.horizon
        self._backgrounds = observations.backgrounds(kitchen)
        if settings.both_seats:
            # Half of the rows each way, and shuffled, since a row's number also picks its peer.
            order = np.random.default_rng(seed).permutation(num_envs + num_envs % 2)
            self.state.swapped[:] = order[:num_envs] % 2
        sides = len(kitchen.tile) // kitchen.height, kitchen.height
        if settings.obs_type == "grid":
            seen = spaces.Box(0, COOK_TIME, (*sides, observations.CHANNELS), np.float32)
        else:
            most = max(COOK_TIME, *sides)
            seen = spaces.Box(-most, most, (observations.FEATURES,), np.float32)
        self.seats = tuple(Seat(f"cook_{n}", seen, spaces.Discrete(INTERACT + 1)) for n in range(2))

    def pools(self) -> Pools:
        return draw_pools(self.settings)

    def begin_period(self, rows: Rows) -> None:
        self.state.swapped[rows] ^= self.settings.both_seats

    def reset(self, rows: Rows) -> None:
        rules.reset(self.kitchen, self.state, rows)

    def observe(self, rows: Rows, seat: int) -> Array:
        if self.settings.obs_type == "features":
            return observations.features(self.kitchen, self.state, rows, seat, True)
        return observations.grid(
            self.kitchen, self.state, rows, seat, self._backgrounds, self.horizon
        )

    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        joint, lights_itself = np.array(actions, np.int64), self.settings.lighting == "old"
        reward, signals, is_over = rules.step(
            self.kitchen, self.state, rows, joint, lights_itself, self.horizon
        )
        named = dict(zip(self.signals, signals, strict=True))
        return Outcome(reward, np.zeros(len(rows), bool), is_over, named)

    def arrays(self) -> Mapping[str, Array]:
        return self.state._asdict()
