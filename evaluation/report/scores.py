"""A run's scores, in the form of evaluation.json: saved ones where they fit, or else new ones."""

from pathlib import Path
from typing import Any

import pydantic

from environment import Task
from evaluation.online import online_test
from evaluation.results import Estimate, Verdict
from evaluation.settings import OnlineSettings
from learning.checkpoints.trained import Trained

MEASURES = {
    "success": "Success rate",
    "expected_return": "Expected return",
    "return": "Return",
    "cumulative_return": "Cumulative return",
    "exploitability": "Exploitability",
    "visits": "Steps at the key point",
    "accuracy": "Identification accuracy",
}
SHARES = ("success", "accuracy")
_SIZES = {"repeats", "latent_periods"}


class Measured(pydantic.BaseModel):
    """The estimates that one object of the JSON holds, by measure."""

    estimates: dict[str, Estimate]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _gather(cls, plain: Any) -> Any:
        if not isinstance(plain, dict):
            return plain
        return plain | {"estimates": {name: plain[name] for name in MEASURES if plain.get(name)}}


class PeerScores(Measured):
    name: str
    by_episode: dict[str, list[float | None]]


class PlayerScores(Measured):
    per_episode: list[Measured]


class EmptiedScores(PlayerScores):
    difference: Estimate | None
    verdict: Verdict | None


class RunScores(PlayerScores):
    step: int
    pool: str
    episodes: int
    repeats: int
    headline: str
    per_peer: list[PeerScores]
    references: dict[str, PlayerScores]
    history_emptied: EmptiedScores | None = None
    """Older files lack it."""
    settings: OnlineSettings
    notes: list[str]


def find_scores(
    trained: Trained, task: Task, folder: Path | None, repeats: int | None
) -> RunScores:
    wanted = OnlineSettings.read({"repeats": repeats})
    saved = _read(folder / "evaluation.json") if folder else None
    if (
        saved
        and saved.step == trained.step
        and wanted.repeats in (None, saved.repeats)
        and set(saved.settings.changed()) <= _SIZES
    ):
        return saved
    return RunScores.model_validate(online_test(trained, wanted, task).to_dict())


def _read(path: Path) -> RunScores | None:
    """The file only saves time, so one that cannot be used is no error."""
    try:
        return RunScores.model_validate_json(path.read_bytes())
    except (OSError, pydantic.ValidationError):
        return None
