"""Watching a run: its log, progress bar, trackers and best checkpoints."""
