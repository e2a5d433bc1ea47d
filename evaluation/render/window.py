"""Pictures in a window, while they are played."""

import os
from typing import Any

from PIL.Image import Image

from environment import UserError
from environment.common.errors import missing_extra
from evaluation.render.recording import Moment, Recording, Viewer
from evaluation.render.video import beats, draw_frame


class Window:
    def __init__(self, flag: str, advice: str) -> None:
        """`flag` asked for it, and `advice` says what to do without a display."""
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        try:
            import pygame
        except ImportError:
            raise missing_extra(flag, "pygame", "games") from None
        self.pygame: Any = pygame
        try:
            pygame.display.init()
        except pygame.error as error:
            raise UserError(f"{flag} needs a display: {error}. {advice}") from None
        # With no display SDL falls back, silently, to a window that nobody sees.
        is_unseen = pygame.display.get_driver() in ("offscreen", "dummy")
        if is_unseen and not os.getenv("SDL_VIDEODRIVER"):
            self.close()
            raise UserError(f"{flag} needs a display, and there is none. {advice}")
        self._clock = pygame.time.Clock()

    def show(self, picture: Image, title: str) -> None:
        display = self.pygame.display
        screen = display.get_surface()
        if screen is None or screen.get_size() != picture.size:
            screen = display.set_mode(picture.size)
        screen.blit(self.pygame.image.frombytes(picture.tobytes(), picture.size, "RGB"), (0, 0))
        display.set_caption(title)
        display.flip()

    def wait(self, fps: float) -> list[int] | None:
        """Until the next frame is due. Gives the keys pressed, or None if the user has left."""
        self._clock.tick(fps)
        pygame = self.pygame
        events = pygame.event.get()
        keys = [event.key for event in events if event.type == pygame.KEYDOWN]
        has_left = pygame.K_ESCAPE in keys or any(event.type == pygame.QUIT for event in events)
        return None if has_left else keys

    def close(self) -> None:
        self.pygame.display.quit()


def live_viewer(window: Window, title: str, scale: float, fps: float | None) -> Viewer:
    """Shows each moment for as long as a video would."""

    def show(recording: Recording, moment: Moment) -> bool:
        window.show(draw_frame(recording, moment, scale), title)
        pace = fps or recording.painter.frames_per_second
        return all(window.wait(pace) is not None for _ in range(beats(moment, pace)))

    return show
