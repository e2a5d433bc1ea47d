"""How far and how fast a legged agent goes, and how its episodes end."""

import numpy as np

from environment import Observation, Step
from environment.common.arrays import Array, Rows
from evaluation.analysis import ANALYSES, Analysis
from evaluation.periods import ResultsTable
from learning.acting.player import Player

_TOTALS = {
    "distance": "distance",
    "gaps_crossed": "gap_crossed",
    "falls": "fall",
    "blow_ups": "blow_up",
}
"""Each measure is an episode's total of a signal."""


@ANALYSES.register("LeggedForward")
class LeggedAnalysis(Analysis):
    _totals: dict[str, Array]

    def before_episodes(self, player: Player, seen: Observation, sheet: ResultsTable) -> None:
        if not sheet.episode.any():
            self._steps = np.zeros(sheet.rows)
            signals = self.plan.task.spec.signals
            self._totals = {name: 0 * self._steps for name in _TOTALS if _TOTALS[name] in signals}

    def after_step(self, step: Step, ended: Rows, sheet: ResultsTable) -> None:
        self._steps += 1
        for name, total in self._totals.items():
            total += step.signals[_TOTALS[name]].cpu().numpy()
        if not len(ended):
            return
        step_seconds = self.plan.task.spec.step_seconds
        assert step_seconds
        seconds = self._steps[ended] * step_seconds
        sheet.write("speed", ended, self._totals["distance"][ended] / seconds)
        for name, total in self._totals.items():
            sheet.write(name, ended, total[ended])
            total[ended] = 0
        self._steps[ended] = 0
