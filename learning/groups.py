"""Which groups of settings there are, and which of them a given run has."""

from collections.abc import Mapping
from typing import Any

from environment import GAMES, WRAPPERS, Settings
from environment.common.settings import Count
from environment.names import ADAPTER_SETTINGS
from learning.algo.base import ALGORITHMS
from learning.algo.optimiser import OptimiserSettings
from learning.algo.parts import OBJECTIVES
from learning.memory import MemorySettings
from learning.mode import ModeSettings
from learning.model.costs import CostSettings
from learning.model.distributions import ActionSettings
from learning.model.encoder.batched import ENCODERS, EncoderSettings
from learning.model.encoder.latents import LatentSettings
from learning.model.inputs import InputSettings, TokenSettings
from learning.model.network import NetworkSettings
from learning.monitor.settings import MonitorSettings, TrackerSettings
from learning.pretrained import PretrainedSettings
from learning.run_settings import RunSettings
from learning.storage.context import HistorySettings
from learning.storage.rollout import RolloutSettings

Groups = list[type[Settings]]


class IgnoredSettings(Settings):
    """Accepted for the sake of PACE command lines, and ignored: Rapport always works this way"""

    include_current_episode: bool = True
    history_use_episodes: bool = True
    step_mode: bool = True
    separate_history: bool = True
    clear_history_on_full: bool = True
    merge_encoder_computation: bool = True
    fast_encoder: bool = True
    history_middle_sampling: bool = True
    collect_peer_traj: bool = True
    collect_next_obs: bool = True
    tf_chunk_length: Count | None = None


def groups_of(game: Groups, algorithms: Groups, encoders: Groups) -> Groups:
    """In the order of `--help`, and of the checks."""
    groups: Groups = [
        RunSettings,
        *game,
        *(wrapper.Settings for wrapper in WRAPPERS.values()),
        ModeSettings,
        RolloutSettings,
        OptimiserSettings,
        *algorithms,
        NetworkSettings,
        ActionSettings,
        InputSettings,
        CostSettings,
        HistorySettings,
        TokenSettings,
        EncoderSettings,
        *encoders,
        LatentSettings,
        PretrainedSettings,
        *(objective.Settings for objective in OBJECTIVES.values()),
        MonitorSettings,
        TrackerSettings,
        MemorySettings,
    ]
    return list(dict.fromkeys(groups))


def active_groups(values: Mapping[str, Any], game: type[Settings]) -> Groups:
    algorithm = ALGORITHMS.find(str(values.get("algo", "ppo")))
    encoder = ENCODERS.find(str(values.get("encoder_base", "mlp")))
    return groups_of([game], [algorithm.Settings], [encoder.Settings] if encoder.Settings else [])


def all_groups() -> Groups:
    groups = groups_of(
        [*(game.Settings for game in GAMES.values()), *ADAPTER_SETTINGS],
        [algorithm.Settings for algorithm in ALGORITHMS.values()],
        [encoder.Settings for encoder in ENCODERS.values() if encoder.Settings],
    )
    return [*groups, IgnoredSettings]
