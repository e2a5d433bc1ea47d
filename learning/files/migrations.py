"""Bringing what earlier releases stored up to date, so that it means what it meant then."""

from typing import Any

MIGRATED_SETTINGS = ("channel_axis", "history_cnn")
"""Those that `upgrade` may add to a run's, and that its config.yaml then lacks."""


def upgrade(state: Any) -> None:
    """Change a checkpoint's content in place, with the policies that are nested in it."""
    if not isinstance(state, dict):
        return
    config, spec = state.get("config"), state.get("spec")
    if isinstance(config, dict) and isinstance(spec, dict) and "channel_axis" not in config:
        _keep_first_cnn(config, spec)
    upgrade(state.get("best_responses"))


def _keep_first_cnn(config: dict[str, Any], spec: dict[str, Any]) -> None:
    """At first only the actor and critic had a CNN, and only 1, 3 or 4 channels came last."""
    if not config.get("hidden_channels"):
        return
    first, _, last = spec["observation"]["shape"]
    config["channel_axis"] = "last" if last in (1, 3, 4) and first >= last else "first"
    if config.get("self_obs_mode") or config.get("all_has_final_obs"):
        config["history_cnn"] = False
