"""Recording what the peers see and do, for privileged history and prediction losses."""

import numpy as np
import torch

from environment.common.arrays import Array, Rows
from environment.contract import EnvSpec, PeerView
from environment.game import Game


class PeerWatch:
    """The peers' side of one learner step. A peer that moves twice shows its last move."""

    def __init__(self, game: Game, spec: EnvSpec, seats: list[int], with_obs: bool) -> None:
        self._game, self._spec, self._seats, self._with_obs = game, spec, seats, with_obs
        sizes = spec.peer_obs_sizes if with_obs else [0] * len(seats)
        self._obs = self._blocks(list(sizes))
        self._final_obs = self._blocks(list(sizes))
        self._action = self._blocks([action.width for action in spec.peer_actions])
        self._acted = [np.zeros((game.num_envs, 1), bool) for _ in seats]

    def before_move(self, rows: Rows, to_move: Array | None, actions: list[Array]) -> None:
        for place, seat in enumerate(self._seats):
            moves = slice(None) if to_move is None else to_move[:, seat]
            moving = rows[moves]
            where = slice(None) if len(moving) == self._game.num_envs else moving
            self._acted[place][where] = True
            self._action[place][where] = self._spec.peer_actions[place].encode(actions[seat][moves])
            if self._with_obs and len(moving):
                self._obs[place][where] = self._game.observe(moving, seat)

    def view(self, ended: Rows) -> PeerView:
        if self._with_obs and len(ended):
            for place, seat in enumerate(self._seats):
                self._final_obs[place][ended] = self._game.observe(ended, seat)
        fields = (self._obs, self._action, self._acted, self._final_obs)
        return PeerView(*(torch.from_numpy(self._join(blocks)) for blocks in fields))

    def _blocks(self, sizes: list[int]) -> list[Array]:
        return [np.zeros((self._game.num_envs, size), np.float32) for size in sizes]

    def _join(self, blocks: list[Array]) -> Array:
        order = self._game.peer_order
        if order is None:
            return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        shuffled = np.take_along_axis(np.stack(blocks, 1), order[:, :, None], 1)
        return shuffled.reshape(len(order), -1)
