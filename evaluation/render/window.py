"""A period shown in a window while it is played."""

import os
from typing import Any

from environment import UserError
from evaluation.render.recording import Moment, Recording
from evaluation.render.video import beats, draw_frame


class Window:
    def __init__(self, title: str, scale: float = 1, fps: float | None = None) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        try:
            import pygame
        except ImportError:
            raise UserError('--live needs the games extra: pip install ".[games]"') from None
        self._pygame: Any = pygame
        self._title, self._scale, self._fps = title, scale, fps
        try:
            pygame.display.init()
            # With no display SDL falls back, silently, to a window that nobody sees.
            is_seen = pygame.display.get_driver() not in ("offscreen", "dummy")
        except pygame.error:
            is_seen = False
        if not (is_seen or (pygame.display.get_init() and "SDL_VIDEODRIVER" in os.environ)):
            self.close()
            raise UserError("--live needs a display, and there is none. --out writes a video.")
        self._clock = pygame.time.Clock()

    def show(self, recording: Recording, moment: Moment) -> bool:
        """Show the moment for as long as a video would. False once the user has had enough."""
        pygame, frame = self._pygame, draw_frame(recording, moment, self._scale)
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != frame.size:
            screen = pygame.display.set_mode(frame.size)
            pygame.display.set_caption(self._title)
        screen.blit(pygame.image.frombytes(frame.tobytes(), frame.size, "RGB"), (0, 0))
        pygame.display.flip()
        fps = self._fps or recording.painter.frames_per_second
        for _ in range(beats(moment, fps)):
            self._clock.tick(fps)
            for event in pygame.event.get():
                is_escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
                if is_escape or event.type == pygame.QUIT:
                    return False
        return True

    def close(self) -> None:
        self._pygame.display.quit()
