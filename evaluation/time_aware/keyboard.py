"""A window in which keys change the ratio while the policy plays."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import torch

from environment.time_aware.settings import HIGHEST_RATIO, LOWEST_RATIO
from evaluation.render.raster import rasterise
from evaluation.render.scene import MUTED, Scene, Text
from evaluation.render.window import Window
from evaluation.time_aware.dashboard import open_dashboard
from learning.checkpoints.trained import Trained

FIRST_RATIO, RATIO_STEP, PAUSE_SECONDS = 0.5, 0.1, 1.0
_HELP = "↑ or + faster     ↓ or − slower     space pause     Esc quit"
_MARGIN = 16


def play_by_keys(agent: Trained, changes: Mapping[str, Any] | None = None) -> None:
    """Episode after episode in real time, until the window is closed."""
    torch.set_num_threads(1)  # One row is played, so more would only wait for each other.
    with (
        open_dashboard(agent, FIRST_RATIO, 0, changes) as dashboard,
        closing(Window("--play", "`rapport render --time-ratio` films one.")) as window,
    ):
        controls, seconds, rest = _Controls(window.pygame), dashboard.trial.timed.step_seconds, 0.0
        while (keys := window.wait(1 / seconds)) is not None and window.pygame.K_q not in keys:
            controls.press(keys)
            rest = 0 if dashboard.success is None else rest + seconds
            if not controls.paused and (dashboard.success is None or rest > PAUSE_SECONDS):
                dashboard.advance(controls.ratio)
            window.show(rasterise(_with_help(dashboard.scene)), f"Time ratio {controls.ratio:.1f}")


class _Controls:
    def __init__(self, pygame: Any) -> None:
        self._pause_key, self.ratio, self.paused = pygame.K_SPACE, FIRST_RATIO, False
        up = pygame.K_UP, pygame.K_RIGHT, pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS
        down = pygame.K_DOWN, pygame.K_LEFT, pygame.K_MINUS, pygame.K_KP_MINUS
        self._changes = dict.fromkeys(up, RATIO_STEP) | dict.fromkeys(down, -RATIO_STEP)

    def press(self, keys: list[int]) -> None:
        for key in keys:
            self.paused ^= key == self._pause_key
            wanted = round(self.ratio + self._changes.get(key, 0), 1)
            self.ratio = min(max(wanted, LOWEST_RATIO), HIGHEST_RATIO)


def _with_help(scene: Scene) -> Scene:
    page = Scene(scene.width + 2 * _MARGIN, scene.height + 3 * _MARGIN + 8)
    page.include(scene, _MARGIN, _MARGIN)
    page.add(Text(page.width / 2, page.height - 12, _HELP, 13, MUTED, anchor="middle"))
    return page
