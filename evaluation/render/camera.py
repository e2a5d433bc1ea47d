"""Pictures of a game that is being played through an environment."""

import numpy as np

from environment import BatchedEnv, Game
from environment.common.arrays import Array, Rows
from environment.vector.game_env import GameEnv
from evaluation.render.painter import Painter
from evaluation.render.scene import Scene


class Camera:
    """It also catches an episode's last moment, which the environment's step goes on to reset."""

    def __init__(self, painter: Painter, peer: int = 0) -> None:
        self._painter, self._peer = painter, peer
        self.game: Game | None = None
        self.last_board = Scene(0, 0)

    def attach(self, env: BatchedEnv) -> None:
        """`env` has `matchmaker` as its own. A tensor simulator has no game, and stays blank."""
        inner = env.unwrapped
        self.game = inner.game if isinstance(inner, GameEnv) else None

    def board(self) -> Scene:
        return self._painter.board(self.game) if self.game else Scene(0, 0)

    def matchmaker(self, rows: Rows, peer_id: Array, episode: Array) -> Array:
        self.last_board = self.board()
        return np.full(len(rows), self._peer)
