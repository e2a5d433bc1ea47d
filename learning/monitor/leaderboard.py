"""The best validation scores so far, and the patience of early stopping."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from learning.config.monitoring import MonitorSettings


@dataclass
class Leaderboard:
    entries: list[tuple[float, int]] = field(default_factory=list)
    """Scores and their steps, best first; the earlier step wins a tie."""
    level: float | None = None
    """The last score that counted as improvement."""
    misses: int = 0
    records: dict[str, float] = field(default_factory=dict)
    """The score of each milestone's checkpoint."""

    def new_records(self, nominations: Mapping[str, float]) -> list[str]:
        names = [n for n, score in nominations.items() if score > self.records.get(n, -math.inf)]
        self.records |= {name: nominations[name] for name in names}
        return names

    def enter(self, score: float, step: int, settings: MonitorSettings) -> None:
        ranked = sorted([*self.entries, (score, step)], key=lambda entry: -entry[0])
        self.entries = ranked[: settings.keep_best]
        if self.level is None or score > self.level + settings.early_stop_min_delta:
            self.level, self.misses = score, 0
        else:
            self.misses += 1

    def keep_only(self, step: int) -> None:
        """For a new folder, which has none of the other steps' checkpoints."""
        self.entries = [entry for entry in self.entries if entry[1] == step]

    @property
    def steps(self) -> list[int]:
        return [step for _, step in self.entries]
