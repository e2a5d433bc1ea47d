"""A page on which a person takes the peer's seat, alone or in a study."""

from evaluation.play.controls import CONTROLS, Button, Controls

__all__ = ["CONTROLS", "Button", "Controls"]
