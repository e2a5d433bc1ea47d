"""The periods that a page can step through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from evaluation.render.panel import explain, panel_parts
from evaluation.render.recording import Moment, Recording, RecordingSettings, record
from evaluation.render.scene import Scene
from evaluation.render.vector import SpriteSheet
from evaluation.report.plotting import clip
from evaluation.report.runs import ReportedRun

_REPLAYS = 4
"""They are shared out among the runs, and each run gets one at least."""


@dataclass(frozen=True)
class Replays:
    sprites: Markup
    data: dict[str, Any]
    """What replay.js reads."""


def record_replays(runs: Sequence[ReportedRun]) -> Replays:
    """Against peers spread evenly through the pool, with a fixed seed: none is picked by result.
    A tensor simulator has no game to draw, and gets none."""
    sheet, periods = SpriteSheet(), []
    for run in (each for each in runs if each.task.allows_copies):
        count = min(max(_REPLAYS // len(runs), 1), len(run.pool))
        for peer in (number * len(run.pool) // count for number in range(count)):
            recording = record(run.trained, run.task, RecordingSettings(peer=peer, seed=peer))
            against = f" with {clip(run.pool[peer].name, 50)}" if run.pool[peer].peers else ""
            periods.append({"title": run.label + against, **_period(recording, sheet)})
    return Replays(sheet.definitions(), {"stamps": sheet.stamps, "periods": periods})


def _period(recording: Recording, sheet: SpriteSheet) -> dict[str, Any]:
    def scenes(moment: Moment) -> list[Scene]:
        return [moment.board, *panel_parts(recording, moment)]

    def frame(moment: Moment) -> dict[str, Any]:
        stamps = [sheet.enter(scene) for scene in scenes(moment)]
        return {"scenes": stamps, "episode": moment.episode, "step": moment.step}

    painter = recording.painter
    return {
        "sizes": [(scene.width, scene.height) for scene in scenes(recording.moments[0])],
        "fps": painter.frames_per_second,
        "word": painter.episode_word,
        "legend": [*filter(None, (painter.legend, *explain(recording), *recording.notes))],
        "frames": [frame(moment) for moment in recording.moments],
    }
