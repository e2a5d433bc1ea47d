"""A baseline that acts at random and learns nothing, as a run like any other."""

from environment import EnvSpec
from learning.algo.base import ALGORITHMS, Algorithm
from learning.algo.optimiser import OptimiserSettings
from learning.algo.parts import OBJECTIVES
from learning.model.distributions import ActionSettings
from learning.model.inputs import InputSettings
from learning.model.network import NetworkSettings
from learning.model.policy import Outputs
from learning.settings import CheckedSettings, Config, ModeSettings, RunSettings
from learning.storage.rollout import RolloutStorage


class RandomSettings(CheckedSettings):
    """The random baseline (--algo random)"""

    def check(self, config: Config, spec: EnvSpec) -> None:
        reason = "an algorithm that learns"
        groups = [objective.Settings for objective in OBJECTIVES.values()]
        groups += [OptimiserSettings, NetworkSettings, ActionSettings, InputSettings]
        for group in groups:
            config[group].needs(reason)
        config[ModeSettings].needs(reason, "latent_training", "value_obj")
        config[RunSettings].needs(reason, "init_from")


@ALGORITHMS.register("random")
class RandomPolicy(Algorithm):
    Settings = RandomSettings
    supports = frozenset()

    @classmethod
    def outputs(cls, config: Config) -> Outputs:
        return Outputs(critic=False, uniform=True)

    def update(self, rollout: RolloutStorage) -> None:
        pass
