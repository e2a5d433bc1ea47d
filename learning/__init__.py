"""Policies, storage, algorithms and the training loop."""

import learning.algo  # noqa: F401 (registers the algorithms and objectives)
from learning import teachers  # noqa: F401 (it registers two more parts)
from learning.acting import high_level  # noqa: F401 (it registers a wrapper)
from learning.acting.agent import Agent, load_agent
from learning.acting.network_peer import NetworkPeer
from learning.algo.base import ALGORITHMS, Algorithm, EpochAlgorithm
from learning.algo.dqn import DQN
from learning.algo.parts import (
    OBJECTIVES,
    Callback,
    Feature,
    Loss,
    Objective,
    Part,
    RewardShaper,
    Steering,
)
from learning.algo.ppo import PPO, PPO_
from learning.algo.vbpe import VBPE
from learning.checkpoints.trained import Trained
from learning.config.configuration import configure
from learning.config.plugins import import_plugins
from learning.model.encoder.aggregation import AGGREGATIONS, Aggregation
from learning.model.encoder.batched import ENCODERS, HistoryEncoder
from learning.model.network import NETWORKS, Network
from learning.model.policy import LatentPolicy, PolicyOutput
from learning.run import Run
from learning.settings import CheckedSettings, Config
from learning.storage.batch import Batch
from learning.storage.history import PeriodicHistoryStorage
from learning.storage.returns import advantages
from learning.storage.rollout import RolloutSettings, RolloutStorage
from learning.trainer import Trainer

__all__ = [
    "AGGREGATIONS",
    "ALGORITHMS",
    "DQN",
    "ENCODERS",
    "NETWORKS",
    "OBJECTIVES",
    "PPO",
    "PPO_",
    "VBPE",
    "Agent",
    "Aggregation",
    "Algorithm",
    "Batch",
    "Callback",
    "CheckedSettings",
    "Config",
    "EpochAlgorithm",
    "Feature",
    "HistoryEncoder",
    "LatentPolicy",
    "Loss",
    "Network",
    "NetworkPeer",
    "Objective",
    "Part",
    "PeriodicHistoryStorage",
    "PolicyOutput",
    "RewardShaper",
    "RolloutSettings",
    "RolloutStorage",
    "Run",
    "Steering",
    "Trained",
    "Trainer",
    "advantages",
    "configure",
    "import_plugins",
    "load_agent",
]
