"""A window in which keys change the ratio while the policy plays."""

import os
from collections.abc import Mapping
from typing import Any

import torch

from environment import UserError
from environment.time_aware.settings import HIGHEST_RATIO, LOWEST_RATIO
from evaluation.render.raster import rasterise
from evaluation.render.scene import MUTED, Scene, Text
from evaluation.time_aware.dashboard import open_dashboard
from learning.trained import Trained

FIRST_RATIO, RATIO_STEP, PAUSE_SECONDS = 0.5, 0.1, 1.0
_HELP = "↑ or + faster     ↓ or − slower     space pause     Esc quit"
_MARGIN = 16


def play_by_keys(agent: Trained, changes: Mapping[str, Any] | None = None) -> None:
    """Episode after episode in real time, until the window is closed."""
    torch.set_num_threads(1)  # One row is played, so more would only wait for each other.
    with open_dashboard(agent, FIRST_RATIO, 0, changes) as dashboard:
        pygame = _start_pygame()
        try:
            keys, seconds = _Keys(pygame), dashboard.trial.timed.step_seconds
            size = rasterise(_with_help(dashboard.scene)).size
            window, clock, rest = pygame.display.set_mode(size), pygame.time.Clock(), 0.0
            while keys.read():
                rest = 0 if dashboard.success is None else rest + seconds
                if not keys.paused and (dashboard.success is None or rest > PAUSE_SECONDS):
                    dashboard.advance(keys.ratio)
                picture = rasterise(_with_help(dashboard.scene))
                window.blit(pygame.image.frombytes(picture.tobytes(), size, "RGB"))
                pygame.display.set_caption(f"Time ratio {keys.ratio:.1f}")
                pygame.display.flip()
                clock.tick(1 / seconds)
        finally:
            pygame.display.quit()


class _Keys:
    def __init__(self, pygame: Any) -> None:
        self._pygame, self.ratio, self.paused = pygame, FIRST_RATIO, False
        up = pygame.K_UP, pygame.K_RIGHT, pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS
        down = pygame.K_DOWN, pygame.K_LEFT, pygame.K_MINUS, pygame.K_KP_MINUS
        self._changes = dict.fromkeys(up, RATIO_STEP) | dict.fromkeys(down, -RATIO_STEP)

    def read(self) -> bool:
        """False once the user has had enough."""
        pygame = self._pygame
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key in (pygame.K_ESCAPE, pygame.K_q):
                return False
            self.paused ^= key == pygame.K_SPACE
            wanted = round(self.ratio + self._changes.get(key, 0), 1)
            self.ratio = min(max(wanted, LOWEST_RATIO), HIGHEST_RATIO)
        return True


def _with_help(scene: Scene) -> Scene:
    page = Scene(scene.width + 2 * _MARGIN, scene.height + 3 * _MARGIN + 8)
    page.include(scene, _MARGIN, _MARGIN)
    page.add(Text(page.width / 2, page.height - 12, _HELP, 13, MUTED, anchor="middle"))
    return page


def _start_pygame() -> Any:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError:
        raise UserError(
            '--play needs pygame. In the project\'s folder, run: pip install ".[games]"'
        ) from None
    try:
        pygame.display.init()
    except pygame.error as error:
        raise UserError(f"--play cannot open a window: {error}.") from None
    # Without a display, SDL falls back to drawing where nobody can see it.
    if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv("SDL_VIDEODRIVER"):
        pygame.display.quit()
        raise UserError("--play needs a display. Without one, watch ratios.gif.")
    return pygame
