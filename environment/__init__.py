"""Games, peers and pools, and the batched view of them that learners use."""

from environment import (  # noqa: F401 (they register their games and wrappers)
    crane,
    foraging,
    hanabi,
    kuhn,
    leduc,
    legged,
    overcooked,
    overcooked_ai,
    predator_prey,
    time_aware,
)
from environment.adapters import Turn
from environment.adapters.pettingzoo_view import aec_env, parallel_env
from environment.common.errors import UserError
from environment.common.settings import Settings
from environment.contract import BatchedEnv, EnvSpec, Observation, Step
from environment.game import GAMES, Game, GameSettings, Outcome, Seat
from environment.isaac import task as _simulator_task  # noqa: F401 (it claims its prefix)
from environment.pools.peers import Peer, PeerSet, PeerSpec, Pools
from environment.task import Task
from environment.wrapper import WRAPPERS, Wrapper

__all__ = [
    "GAMES",
    "WRAPPERS",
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
    "Turn",
    "UserError",
    "Wrapper",
    "aec_env",
    "parallel_env",
]
