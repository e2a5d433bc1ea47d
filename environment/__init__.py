"""Games, peers and pools, and the batched view of them that learners use."""

import os

# Before torch loads OpenMP, whose waiting threads would spin and starve another run on the machine.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

import importlib
from typing import TYPE_CHECKING, Any

from environment import (  # noqa: F401 (they register their games and wrappers)
    arm,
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
from environment.common.errors import UserError
from environment.common.settings import Settings
from environment.contract import BatchedEnv, EnvSpec, Observation, Step
from environment.game import GAMES, Game, GameSettings, Outcome, Seat
from environment.isaac import task as _simulator_task  # noqa: F401 (it claims its prefix)
from environment.pools.peers import Peer, PeerSet, PeerSpec, Pools
from environment.task import Task
from environment.wrapper import WRAPPERS, Wrapper

if TYPE_CHECKING:
    from environment.adapters.pettingzoo_view import aec_env, parallel_env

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


def __getattr__(name: str) -> Any:
    """PettingZoo is imported only for those who use it."""
    if name not in ("aec_env", "parallel_env"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("environment.adapters.pettingzoo_view"), name)
