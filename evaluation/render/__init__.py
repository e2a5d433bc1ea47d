"""A period of play as pictures, for videos and for the report's replay."""

from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.recording import Recording, RecordingSettings, record
from evaluation.render.video import write_video

__all__ = ["PAINTERS", "Painter", "Recording", "RecordingSettings", "record", "write_video"]
