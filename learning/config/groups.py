"""Which groups of settings there are, and which of them a given run has."""

import functools
import inspect
import itertools
from collections.abc import Mapping
from typing import Any

from environment import WRAPPERS, Settings, UserError
from environment.common.settings import Count, flag
from environment.names import game_groups
from learning.algo.base import ALGORITHMS
from learning.algo.optimiser import OptimiserSettings
from learning.algo.parts import OBJECTIVES
from learning.algo.pretrained import PretrainedSettings
from learning.config.memory import MemorySettings
from learning.config.monitoring import MonitorSettings, TrackerSettings
from learning.model.belief.settings import BeliefSettings
from learning.model.costs import CostSettings
from learning.model.distributions import ActionSettings
from learning.model.encoder.batched import ENCODERS, EncoderSettings
from learning.model.encoder.latents import LatentSettings
from learning.model.inputs import InputSettings, TokenSettings
from learning.model.network import NetworkSettings
from learning.settings import ModeSettings, RunSettings
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutSettings

Groups = list[type[Settings]]
_COMMAND_WORDS = ("recipe", "extends", "run_dir", "resume", "plugin", "help")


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
        BeliefSettings,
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
    """Those of a run of this game, with the algorithm and the encoder that `values` name."""
    algorithm = ALGORITHMS.find(str(values.get("algo", "ppo")))
    encoder = ENCODERS.find(str(values.get("encoder_base", "mlp")))
    return groups_of([game], [algorithm.Settings], [encoder.Settings] if encoder.Settings else [])


def all_groups() -> Groups:
    """Those of every registered part. It is refused if a name would mean two things in one run."""
    for name, part in OBJECTIVES.items():
        if not hasattr(part, "Settings"):
            raise UserError(
                f"The part {name!r} needs a `Settings` class, whose weight switches it on. "
                "A plain Callback is not registered: pass it to rapport.train."
            )
    alternatives: tuple[Groups, Groups, Groups] = (
        [*game_groups()],
        [algorithm.Settings for algorithm in ALGORITHMS.values()],
        [encoder.Settings for encoder in ENCODERS.values() if encoder.Settings],
    )
    always = [*groups_of([], [], []), IgnoredSettings]
    _require_distinct_names(*((group,) for group in always), *map(tuple, alternatives))
    return [*groups_of(*alternatives), IgnoredSettings]


@functools.lru_cache(maxsize=1)
def _require_distinct_names(*choices: tuple[type[Settings], ...]) -> None:
    """A run has one group from each of the `choices`, and stores all their values by name alone.
    Groups may share a field that they inherit from the same class."""
    owners: dict[str, set[tuple[int, type]]] = {}
    for number, groups in enumerate(choices):
        for group in groups:
            for name in group.model_fields:
                origin = next(c for c in group.__mro__ if name in inspect.get_annotations(c))
                if name in _COMMAND_WORDS:
                    raise UserError(f"Rename {_path(origin)}.{name}: commands use that name.")
                owners.setdefault(name, set()).add((number, origin))
    for name, found in owners.items():
        for (choice, one), (other_choice, other) in itertools.combinations(found, 2):
            if choice != other_choice and one is not other:
                both = " and ".join(sorted(map(_path, (one, other))))
                raise UserError(
                    f"{both} both have a setting {name}, and a run has only one {flag(name)}. "
                    "Rename the plug-in's field, or read the other group's value."
                )


def _path(group: type) -> str:
    return f"{group.__module__}.{group.__name__}"
