"""The same start at three ratios, side by side, as a GIF."""

from functools import lru_cache
from pathlib import Path

from PIL import Image

from evaluation.render.gif import encode_gif
from evaluation.render.raster import rasterise
from evaluation.render.scene import PAPER, Scene
from evaluation.time_aware.dashboard import open_dashboard
from evaluation.time_aware.scoring import FEW_RATIOS
from learning.checkpoints.trained import Trained
from learning.files.checkpoint import write_atomically

_SCALE, _MARGIN = 0.72, 16
_MOST_FRAMES, _SHORTEST_FRAME, _LAST_FRAME = 240, 0.04, 2.0


def write_film(agent: Trained, path: Path) -> None:
    """It runs in real time, so a long episode shows only some of its steps."""
    columns: list[list[Scene]] = []
    span = None
    for ratio in FEW_RATIOS:
        with open_dashboard(agent, ratio, seed=0, span=span) as dashboard:
            seconds = dashboard.trial.timed.step_seconds
            span = span or dashboard.reading.remaining / ratio
            columns.append([dashboard.scene])
            while dashboard.success is None:
                dashboard.advance(ratio)
                columns[-1].append(dashboard.scene)
    steps = max(map(len, columns))
    stride = max(-(-steps // _MOST_FRAMES), round(_SHORTEST_FRAME / seconds))

    @lru_cache(maxsize=2 * len(columns))
    def picture(column: int, step: int) -> Image.Image:
        return rasterise(columns[column][step], _SCALE)

    def frame(step: int) -> Image.Image:
        parts = [picture(at, min(step, len(each) - 1)) for at, each in enumerate(columns)]
        pitch = parts[0].width + 2 * _MARGIN
        whole = Image.new("RGB", (pitch * len(parts), parts[0].height + 2 * _MARGIN), PAPER)
        for at, part in enumerate(parts):
            whole.paste(part, (_MARGIN + at * pitch, _MARGIN))
        return whole

    shown = [*range(0, steps - 1, stride), steps - 1]
    durations = [1000 * seconds * stride] * (len(shown) - 1) + [1000 * _LAST_FRAME]
    write_atomically(path, encode_gif(map(frame, shown), durations, map(frame, (0, steps - 1))))
