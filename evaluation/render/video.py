"""A recording as a GIF or an MP4 file."""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from environment.common.errors import missing_extra
from evaluation.export import destination
from evaluation.render.gif import encode_gif
from evaluation.render.panel import panel
from evaluation.render.raster import rasterise
from evaluation.render.recording import Moment, Recording
from evaluation.render.scene import PAPER
from learning.files.checkpoint import write_atomically

_MARGIN, _GAP = 14, 22
_PAUSE_SECONDS = 1.0
"""How long the end of an episode stays in view, at the least."""
_PALETTE_SAMPLES = 12


def video_destination(file: str | Path) -> Path:
    """Refuse at once what `write_video` could not write."""
    path = destination("--out", file, ".gif", ".mp4")
    needed = ("imageio", "imageio_ffmpeg") if path.suffix.lower() == ".mp4" else ()
    if not all(map(importlib.util.find_spec, needed)):
        raise missing_extra("MP4 (unlike GIF)", "imageio-ffmpeg", "video")
    return path


def write_video(
    recording: Recording, path: str | Path, scale: float = 1, fps: float | None = None
) -> None:
    path = video_destination(path)
    encode = _gif if path.suffix.lower() == ".gif" else _mp4
    write_atomically(path, encode(recording, scale, fps or recording.painter.frames_per_second))


def draw_frame(recording: Recording, moment: Moment, scale: float = 1) -> Image.Image:
    board, beside = rasterise(moment.board, scale), rasterise(panel(recording, moment), scale)
    margin, left = round(_MARGIN * scale), board.width + round((_MARGIN + _GAP) * scale)
    width, height = left + beside.width + margin, max(board.height, beside.height) + 2 * margin
    # Video codecs need even sides.
    frame = Image.new("RGB", (width + width % 2, height + height % 2), PAPER)
    frame.paste(board, (margin, margin))
    frame.paste(beside, (left, margin))
    return frame


def beats(moment: Moment, fps: float) -> int:
    """The frames for which a moment stays in view."""
    return max(round(_PAUSE_SECONDS * fps), 1) if moment.ends_episode else 1


def _gif(recording: Recording, scale: float, fps: float) -> bytes:
    moments = recording.moments
    chosen = np.unique(np.linspace(0, len(moments) - 1, _PALETTE_SAMPLES).astype(int))
    return encode_gif(
        (draw_frame(recording, moment, scale) for moment in moments),
        [round(100 * beats(moment, fps) / fps) * 10 for moment in moments],
        (draw_frame(recording, moments[at], scale) for at in chosen),
    )


def _mp4(recording: Recording, scale: float, fps: float) -> bytes:
    import imageio.v2 as imageio

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        with imageio.get_writer(path, fps=fps, macro_block_size=2, quality=7) as writer:
            for moment in recording.moments:
                frame = np.asarray(draw_frame(recording, moment, scale))
                for _ in range(beats(moment, fps)):
                    writer.append_data(frame)
        return path.read_bytes()
