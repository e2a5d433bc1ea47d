"""From recipes, flags and plug-ins to settings that are checked against the environment."""
