"""Other places that metrics go to. One that fails is dropped with a warning."""

from pathlib import Path

from learning.config import Config


class Trackers:
    def __init__(self, config: Config, folder: Path) -> None:
        pass

    def log(self, metrics: dict[str, float]) -> None:
        pass

    def close(self) -> None:
        pass
