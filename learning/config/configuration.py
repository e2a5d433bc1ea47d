"""From a recipe and flags to validated settings."""

import contextlib
from collections.abc import Mapping
from typing import Any

import pydantic

from environment import GameSettings, Settings, UserError
from environment.common.errors import NoEffect, did_you_mean
from environment.common.flags import title
from environment.common.output import warn
from environment.common.settings import flag, plain_types
from environment.game import PROCESS_SETTINGS
from environment.names import find_game
from learning.algo.base import ALGORITHMS, check_support
from learning.algo.parts import check_weights
from learning.algo.pretrained import PretrainedSettings
from learning.config import recipes
from learning.config.groups import IgnoredSettings, active_groups, all_groups
from learning.config.memory import require_memory_for_weights, require_memory_to_launch
from learning.config.monitoring import MonitorSettings, TrackerSettings, check_evaluations
from learning.config.plugins import require_named_code, trust_named_code
from learning.config.signal_names import require_declared_signals
from learning.files import checkpoint
from learning.model.inputs import TokenSettings
from learning.model.policy import check_networks
from learning.settings import CheckedSettings, Config, ModeSettings, RunSettings

ALIASES = {"use_proper_time_limits": "use_proper_time_limit"}
CHANGEABLE_ON_RESUME = (
    *("num_env_steps", "threads", "device", "cuda", "memory_check", "early_stop_patience"),
    *("log_interval", "save_interval", "eval_repeats", *TrackerSettings.model_fields),
    *PROCESS_SETTINGS,
)


def configure(env_name: str | None = None, recipe: str | None = None, **flags: Any) -> Config:
    """Plain defaults, then the recipe, then `flags`, checked against the environment.

    With neither a recipe nor an `algo`, the environment's `default` recipe is used, or for
    self-play its `self_play` recipe.
    """
    if env_name is not None:
        flags["env_name"] = env_name
    if recipe is None and "algo" not in flags:
        recipe = "default" if str(flags.get("multi_agent", 1)) == "1" else "self_play"
    if recipe != "default":
        return _configure(recipe, flags)
    try:
        config = _configure(recipe, flags)
    except UserError as error:
        if former := _former_default(flags, str(error)):
            return former
        raise
    source = config[RunSettings].init_from or config[PretrainedSettings].pretrained_encoder_dir
    if source and config[TokenSettings].normalize_token_reward:
        stored = checkpoint.read(checkpoint.locate(source)).get("config", {})
        if not stored.get("normalize_token_reward"):
            return _former_default(flags, f"{source} has other networks.") or config
    return config


def _former_default(flags: Mapping[str, Any], objection: str) -> Config | None:
    """Command lines that were written before `rapport` was the default go on working."""
    with contextlib.suppress(UserError):
        if recipe := recipes.former_default(flags):
            config = _configure(recipe, flags)
            warn(f"--recipe {recipe} is used, since the default does not fit: {objection}")
            return config
    return None


def _configure(recipe: str | None, flags: Mapping[str, Any]) -> Config:
    built_in, from_file = recipes.load(recipe, flags) if recipe else ({}, {})
    given = _spell_out(from_file, recipe) | _spell_out(flags, None)
    values = built_in | given
    if recipe == "self_play" and str(values.get("multi_agent", 1)) == "1":
        raise UserError("--recipe self_play needs --multi-agent, with the number of seats.")
    env_name = recipes.env_name_in(values)
    ignored = IgnoredSettings.read_own(values)
    if turned_off := [name for name, value in ignored if value is False]:
        raise UserError(f"{flag(turned_off[0])} is always on, and cannot be turned off.")
    task, dropped = None, dict[str, str]()
    # A built-in recipe's settings give way when the user turns off what they depend on.
    while True:
        try:
            config = _read_groups(values, find_game(env_name).Settings)
            unused = _of_other_groups(config, values)
            if name := next((name for name in given if name in unused), None):
                raise UserError(f"{flag(name)} does not apply to this run. {unused[name]}")
            trust_named_code(config[RunSettings].env_name, config[GameSettings].model_dump())
            if not config[GameSettings].allows_copies:
                require_memory_to_launch(config)
            task = task or config.task()
            spec = task.training_spec
            check_support(config)
            for group in config.groups:
                if isinstance(group, CheckedSettings):
                    group.check(config, spec)
            check_weights(config)
            check_networks(config, spec, ALGORITHMS[config[RunSettings].algo].outputs(config))
            check_evaluations(config, task.pools)
            require_memory_for_weights(config, spec)
            require_declared_signals(config, task)
            config.dropped = unused | dropped
            return config
        except NoEffect as error:
            if error.name in given or error.name not in values:
                raise
            del values[error.name]
            # It is no news where the recipe itself leaves the switch off.
            switches = {flag(name) for group in all_groups() for name in group.model_fields}
            if error.switch not in switches - {*map(flag, given), *map(flag, dropped)}:
                dropped[error.name] = str(error).replace(f"{flag(error.name)} has no ", "No ")


def restore_config(saved: Mapping[str, Any], needs_game: bool = True) -> Config:
    """A checkpoint's settings. Nothing that they name is imported, and no file is read."""
    try:
        game: type[Settings] = find_game(saved["env_name"]).Settings
    except UserError:
        if needs_game:
            raise
        game = _settings_of_absent_game(saved)
    return _read_groups(saved, game, is_stored=True)


def _settings_of_absent_game(saved: Mapping[str, Any]) -> type[Settings]:
    """They keep, unchecked, whatever no other group reads, so that saving again loses nothing."""
    known = {name for group in active_groups(saved, GameSettings) for name in group.model_fields}
    fields: dict[str, Any] = {name: (Any, None) for name in saved if name not in known}
    game = pydantic.create_model("AbsentGameSettings", __base__=GameSettings, **fields)
    game.read_later = (*GameSettings.read_later, *fields)
    return game


def continued_config(state: Mapping[str, Any], changes: Mapping[str, Any]) -> Config:
    """The settings with which a checkpoint's run goes on. A flag may repeat what is stored."""
    stored = state["config"]
    require_named_code(stored["env_name"], stored)
    before = restore_config(stored).to_dict()
    if unknown := [name for name in stored if name not in before]:
        raise UserError(
            f"This run has the setting {flag(unknown[0])}, which is unknown here. Pass the "
            "--plugin that it was trained with, or use the version of Rapport that made it."
        )
    changes = _spell_out(changes, None)
    for name in {*IgnoredSettings.model_fields, "use_dummy_vec_env"} - set(before):
        if changes.get(name) is not False:
            changes.pop(name, None)
    config = restore_config(before | changes)
    after = config.to_dict()
    for name in changes:
        is_same = name in before and name in after and before[name] == after[name]
        if not (is_same or name in CHANGEABLE_ON_RESUME):
            raise UserError(
                f"A resumed run keeps its settings, so {flag(name)} cannot change. For new "
                "settings with these weights, use --init-from."
            )
    changed = {name: value for name, value in after.items() if value != before[name]}
    MonitorSettings.read_own(changed)  # Limits hold for what is new.
    check_evaluations(config)
    total = after["num_env_steps"]
    if total != before["num_env_steps"] and total <= state["step"]:
        raise UserError(
            f"--num-env-steps is the run's total, and it has taken {state['step']:,} already."
        )
    if total > (after["lr_decay_steps"] or total):
        after["lr_decay_steps"] = None  # Or the rate would stay at 0 from there on.
    if after["early_stop_patience"] and after["eval_interval"] == 0:
        raise UserError("--early-stop-patience has no effect: this run has no validation.")
    config[TrackerSettings].require_extras()
    if not after["early_stop_patience"]:
        del after["early_stop_min_delta"]  # Or config.yaml would be refused as a recipe.
    return restore_config(after)


def _read_groups(
    values: Mapping[str, Any], game: type[Settings], is_stored: bool = False
) -> Config:
    # The paper's command lines ask for VBPE by its objectives, beside `--algo ppo`.
    is_vbpe = ModeSettings.read_own(values).from_best_responses
    if is_vbpe and values.get("algo", "ppo") == "ppo":
        values = {**values, "algo": "vbpe"}
    groups = active_groups(values, game)
    return Config(group.read_own(values, is_stored=is_stored) for group in groups)


def _spell_out(values: Mapping[str, Any], source: str | None) -> dict[str, Any]:
    """Resolve aliases and `no_` forms, and refuse what no group knows."""
    fields = {name: field for group in all_groups() for name, field in group.model_fields.items()}
    spelt: dict[str, Any] = {}
    for key, value in values.items():
        name = ALIASES.get(key, key)
        switch = fields.get(name.removeprefix("no_"))
        is_switch = switch and bool in plain_types(switch.annotation)
        if name not in fields and is_switch and isinstance(value, bool):
            name, value = name.removeprefix("no_"), not value
        if name not in fields:
            raise UserError(
                f"{source or 'Settings'}: unknown key {key}.{did_you_mean(key, fields)}"
            )
        if name in spelt:
            raise UserError(f"{source or 'Settings'}: {name} is given twice, once as {key}.")
        spelt[name] = value
    return spelt


def _of_other_groups(config: Config, values: Mapping[str, Any]) -> dict[str, str]:
    """The values that are for games, algorithms and encoders which this run does not use, each
    with a sentence that says whose it is."""
    used = {name for group in (*config.groups, IgnoredSettings()) for name, _ in group}
    unused = {}
    for name, value in values.items():
        # A built-in game has no workers, so it already is what this flag asks for.
        if name in used or (name == "use_dummy_vec_env" and value is True):
            continue
        owners = [group for group in all_groups() if name in group.model_fields]
        with contextlib.suppress(UserError):
            if (
                not issubclass(owners[0], GameSettings)
                and not owners[0].read({name: value}).changed()
            ):
                continue
        unused[name] = f"It is a setting of: {'; '.join(map(title, owners))}."
    return unused
