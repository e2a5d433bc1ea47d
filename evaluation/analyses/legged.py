"""How far and how fast a legged agent goes, and how its episodes end."""

import numpy as np

from environment import Observation, Step
from environment.common.arrays import Array, Rows
from environment.legged.settings import LeggedSettings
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
BAND = 0.2
"""Gaps are scored in bands of width of this many metres."""


@ANALYSES.register("LeggedForward")
class LeggedAnalysis(Analysis):
    _totals: dict[str, Array]

    def before_episodes(self, player: Player, seen: Observation, sheet: ResultsTable) -> None:
        if not sheet.episode.any():
            self._steps = np.zeros(sheet.rows)
            signals = self.plan.task.spec.signals
            self._totals = {name: 0 * self._steps for name in _TOTALS if _TOTALS[name] in signals}
            self._gaps = np.zeros((2, sheet.rows, len(self._bands())))
            """For each band of width, the gaps that were crossed, then those that were missed."""

    def after_step(self, step: Step, ended: Rows, sheet: ResultsTable) -> None:
        self._steps += 1
        for name, total in self._totals.items():
            total += step.signals[_TOTALS[name]].cpu().numpy()
        if "gap_width" in step.signals:
            self._count_gaps(step)
            self._write_crossing_rates(ended, sheet)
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

    def _bands(self) -> range:
        settings = self.plan.task.settings
        assert isinstance(settings, LeggedSettings)
        first, last = _band_of(np.array(settings.gap_widths)).tolist()
        return range(first, last + 1)

    def _count_gaps(self, step: Step) -> None:
        bands, widths = self._bands(), step.signals["gap_width"].cpu().numpy()
        columns = _band_of(widths).clip(bands[0], bands[-1]) - bands[0]
        for counts, name in zip(self._gaps, ("gap_crossed", "gap_missed"), strict=True):
            counts[np.arange(len(widths)), columns] += step.signals[name].cpu().numpy()

    def _write_crossing_rates(self, ended: Rows, sheet: ResultsTable) -> None:
        """Each gap weighs the same, so that an early fall counts no more than a late one."""
        if not len(ended):
            return
        gaps = self._gaps[:, ended]
        self._gaps[:, ended] = 0
        parts = {"crossing_rate": gaps.sum(2)}
        for column, band in enumerate(self._bands()):
            parts[f"crossing_rate_{band * BAND:.1f}-{(band + 1) * BAND:.1f}m"] = gaps[..., column]
        for name, (crossed, missed) in parts.items():
            met = crossed + missed
            sheet.write(name, ended, np.where(met, crossed / met.clip(1), np.nan), counts=met)


def _band_of(widths: Array) -> Array:
    """A band includes its upper end."""
    return np.asarray(np.ceil((widths / BAND).round(4)).astype(np.int64).clip(1) - 1)
