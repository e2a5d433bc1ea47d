"""How far a command's jobs have come, on standard error."""

import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from tqdm import tqdm

from evaluation.results import PRIVILEGED
from experiments.jobs.job import LOG, Job

_SECONDS_BETWEEN_BARS, _SECONDS_BETWEEN_LINES_IN_A_FILE = 1, 60


class Progress:
    """One bar for all the jobs, a line for each that ends, and each of their warnings once."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._ended, self._total, self._shown_at = 0, len(jobs), time.monotonic()
        self._warned: set[str] = set()
        self._bar = tqdm(
            total=len(jobs),
            initial=sum(job.share_done() for job in jobs),
            smoothing=0,
            dynamic_ncols=True,
            leave=False,
            disable=None,
            bar_format="{percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left",
        )

    def tell(self, job: Job, failure: str) -> None:
        self._ended += 1
        outcome = f"FAILED, see {job.folder / LOG}: {failure}" if failure else _headline(job)
        self._write(f"[{self._ended}/{self._total}] {job.name}: {outcome}")
        with suppress(OSError):
            log = (job.folder / LOG).read_text(encoding="utf-8", errors="replace")
            for warning in re.findall(r"\bwarning: (.*)", log):
                if warning not in self._warned:
                    self._warned.add(warning)
                    self._write(f"warning: {job.name}: {warning}")

    def show(self, running: Sequence[Job]) -> None:
        in_file = self._bar.disable
        interval = _SECONDS_BETWEEN_LINES_IN_A_FILE if in_file else _SECONDS_BETWEEN_BARS
        if time.monotonic() - self._shown_at < interval:
            return
        self._shown_at = time.monotonic()
        self._bar.n = self._ended + sum(job.share_done() for job in running)
        if in_file:
            self._write(f"{self._bar.n / self._total:.0%} done")
        with suppress(OSError):
            self._bar.refresh()

    def close(self) -> None:
        with suppress(OSError):
            self._bar.close()

    def _write(self, line: str) -> None:
        # Ctrl-C also ends a `| tee`, and the runs must still be saved.
        with suppress(OSError):
            tqdm.write(line, sys.stderr)


def _headline(job: Job) -> str:
    scores = job.scores()
    measure = scores["headline"]
    mark = f" ({PRIVILEGED})" * scores["privileged_history"]
    text = f"{measure.replace('_', ' ')} {scores[measure]['mean']:.3f}{mark}"
    text = "validation " * (job.scored_on == "validation") + text
    own = scores["own_partners"].get(measure)
    return text if own is None else f"{text}, and {own:.3f} with its own partners"
