"""The progress bar."""

import sys
from contextlib import suppress

from tqdm import tqdm

_SHOWN = {
    "teacher/return": "teacher return",
    "train/return": "return",
    "train/success": "success",
    "validation/return": "val return",
    "validation/success": "val success",
}
_SECONDS_BETWEEN_LINES_IN_A_FILE = 30


class Progress:
    """Speed, time left and the latest scores, on standard error."""

    def __init__(self, step: int, total: int) -> None:
        self._scores: dict[str, str] = {}
        self._bar = tqdm(
            initial=step,
            total=total,
            unit=" steps",
            unit_scale=True,
            dynamic_ncols=True,
            miniters=1,
            mininterval=0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LINES_IN_A_FILE,
            maxinterval=float("inf"),
            bar_format="{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}, {remaining} left, "
            "{rate_noinv_fmt}{postfix}",
        )

    def show(self, step: int, metrics: dict[str, float], total: int) -> None:
        self._bar.total = total
        if "train/return" in metrics:
            self._scores.pop(_SHOWN["teacher/return"], None)
        self._scores |= {
            label: f"{metrics[name]:.3g}" for name, label in _SHOWN.items() if name in metrics
        }
        self._bar.set_postfix(self._scores, refresh=False)
        # Ctrl-C also ends a `| tee`, and the run must still be saved.
        with suppress(OSError):
            self._bar.update(step - self._bar.n)

    def close(self) -> None:
        with suppress(OSError):
            self._bar.close()
