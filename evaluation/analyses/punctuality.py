"""How closely a time-aware agent keeps its schedule, in any task."""

import numpy as np

from environment import Step, Task
from environment.common.arrays import Rows
from environment.time_aware import TimeAware, TimeSettings
from evaluation.analysis import Analysis
from evaluation.periods import ResultsTable


class Punctuality(Analysis):
    """Its measures are of successful episodes alone, since a failure finishes nothing."""

    @staticmethod
    def fits(task: Task) -> bool:
        return any(
            isinstance(group, TimeSettings) and group.time_mode == "punctual"
            for _, group in task.wrappers
        )

    def after_step(self, step: Step, ended: Rows, sheet: ResultsTable) -> None:
        if not len(ended) or "success" not in step.signals:
            return
        won = ended[step.signals["success"].cpu().numpy()[ended] > 0]
        clocks = TimeAware.read_clocks(step.final, self.plan.task.spec)
        ratio, duration, schedule = (each.cpu().numpy()[won] for each in clocks)
        sheet.write("duration", won, duration)
        sheet.write("schedule", won, schedule)
        sheet.write("mismatch", won, np.abs(duration - schedule))
        sheet.write("time_ratio", won, ratio)
