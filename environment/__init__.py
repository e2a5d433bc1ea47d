"""Games, peers and pools, and the batched view of them that learners use."""

import environment.overcooked  # noqa: F401 (registers the game)
from environment.common.errors import UserError
from environment.common.settings import Settings
from environment.contract import BatchedEnv, EnvSpec, Observation, Step
from environment.game import GAMES, Game, GameSettings, Outcome, Seat
from environment.pettingzoo_view import parallel_env
from environment.pool import Peer, PeerSet, PeerSpec, Pools
from environment.task import Task

__all__ = [
    "GAMES",
    "BatchedEnv",
    "EnvSpec",
    "Game",
    "GameSettings",
    "Observation",
    "Outcome",
    "Peer",
    "PeerSet",
    "PeerSpec",
    "Pools",
    "Seat",
    "Settings",
    "Step",
    "Task",
    "UserError",
    "parallel_env",
]
