"""`rapport render`: one period as a GIF, as a video, or live in a window."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from pydantic import Field

from environment import Settings, UserError
from environment.common.flags import add_flags
from environment.common.paths import user_path
from evaluation.commands import new_parser
from evaluation.commands.run import load_for, task_groups
from evaluation.invocation import take
from evaluation.render.recording import Recording, RecordingSettings, record
from evaluation.render.video import video_destination, write_video
from evaluation.render.window import Window, live_viewer
from evaluation.tasks import choose_task

_ENDLESS = {"max_steps": 10**15}


class VideoSettings(Settings):
    """Video"""

    scale: float = Field(1, ge=0.25, le=4)
    """Multiplies the width and the height."""
    fps: float | None = Field(None, ge=0.1, le=50)
    """Frames shown in a second; by default what suits the game, and real time for a robot."""
    live: bool = False
    """Show the play in a window, and write no file. Escape closes it."""


def main(words: Sequence[str]) -> int:
    parser = new_parser("render", words)
    parser.add_argument("source", metavar="DIR|CHECKPOINT", help="A run folder or a checkpoint.")
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="A .gif or .mp4 file; by default replay.gif, in the run folder if one is given.",
    )
    add_flags(parser, [RecordingSettings, VideoSettings, *task_groups()])
    options = parser.parse(words)
    video, source = take(VideoSettings, options), user_path(options.pop("source"))
    file, _ = options.pop("out"), options.pop("plugin")
    endless = _ENDLESS if video.live and "max_steps" not in options else {}
    period = take(RecordingSettings, options).model_copy(update=endless)  # Beyond the flag's limit.
    torch.set_num_threads(1)  # One row is played, so more would only wait for each other.
    if video.live:
        if file:
            raise UserError("Choose one of --live and --out.")
        with closing(Window("--live", "--out writes a video.")) as window:
            viewer = live_viewer(window, source.resolve().name, video.scale, video.fps)
            _record(source, period, options, viewer=viewer)
        return 0
    default = (source if source.is_dir() else Path()) / "replay.gif"
    out = video_destination(user_path(file or default))
    _draw_without_display()
    recording = _record(source, period, options)
    write_video(recording, out, video.scale, video.fps)
    print(f"Wrote {out}: {len(recording.moments):,} frames, {out.stat().st_size / 1e6:.2f} MB.")
    return 0


def _record(
    source: Path, period: RecordingSettings, changes: Mapping[str, Any], **options: Any
) -> Recording:
    trained = load_for(source, changes, period.pool)
    recording = record(trained, choose_task(trained, changes), period, own_frames=True, **options)
    for note in recording.notes:
        print(note)
    return recording


def _draw_without_display() -> None:
    """pygame and MuJoCo read these as they are imported."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")
