"""Errors, settings, registries and YAML reading: what every layer shares."""
