"""The task that an agent is tested in: its own with other settings, or another."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from environment import WRAPPERS, GameSettings, Settings, Task, UserError
from environment.common.settings import flag
from environment.game import PROCESS_SETTINGS
from environment.names import find_game
from evaluation.invocation import take
from learning.checkpoints.trained import Trained
from learning.config.plugins import require_named_code
from learning.settings import RunSettings

_WORKER_COUNTS = ("num_workers", "use_dummy_vec_env")


def choose_task(trained: Trained, changes: Mapping[str, Any], env_name: str | None = None) -> Task:
    """`changes` are to the game's or a wrapper's settings. A mapping, such as `env_kwargs`, is
    added to. Another game than the agent's own starts from its plain defaults."""
    own_name = trained.config[RunSettings].env_name
    name, changes = env_name or own_name, dict(changes)
    group = find_game(name).Settings
    wrappers = []
    for wrapper in WRAPPERS.values():
        replaced = set(wrapper.replaced_by(changes))
        kept = trained.config[wrapper.Settings].model_dump(exclude=replaced)
        wrappers.append(take(wrapper.Settings, changes, **kept))
    if foreign := sorted(changes.keys() - group.model_fields.keys()):
        raise UserError(f"{flag(foreign[0])} is not a setting of {name}.")
    stored = trained.config[GameSettings].model_dump() if name == own_name else {}
    if changes.keys() & set(PROCESS_SETTINGS):
        stored = {key: value for key, value in stored.items() if key not in _WORKER_COUNTS}
    if "env_kwargs" in changes:  # It may still be text.
        changes |= group.read({"env_kwargs": changes["env_kwargs"]}).model_dump(
            include={"env_kwargs"}
        )
    for key, value in changes.items():
        if isinstance(stored.get(key), dict) and isinstance(value, dict):
            changes[key] = stored[key] | value
    if "pool_file" in changes:
        stored = {key: value for key, value in stored.items() if not is_about_pools(key, group)}
        listed = GameSettings.read({"pool_file": changes["pool_file"]}).pool_file
        if listed and not any(
            peer.kind or peer.built_in for peers in listed.train for peer in peers
        ):
            stored.pop("peer_labels", None)
    # What the user names on the command line is theirs to trust.
    require_named_code("" if env_name else name, stored)
    on_gpu = trained.policy.device.type == "cuda"
    launch = dataclasses.replace(trained.config.launch(), cuda=on_gpu)
    return Task(name, group.read(stored | changes), wrappers, launch)


def is_about_pools(setting: str, group: type[Settings]) -> bool:
    others = ("pool_file", "pool_seed", "rule_based_opponents", "opponent_id", "opponent_pool")
    return setting.endswith("_pool_size") or setting in (*others, *getattr(group, "drawing", ()))
