"""The agents of a cross-play, and the game that they share."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from environment import WRAPPERS, GameSettings, UserError
from environment.common.paths import user_path
from environment.common.settings import flag
from environment.game import PROCESS_SETTINGS
from environment.pools.pool_files import PoolFile
from evaluation.tasks import is_about_pools
from experiments.jobs.job import FREE_TO_CHANGE, RECORD, RESULT
from learning import Trained
from learning.checkpoints.run_folder import RunFolder
from learning.config.plugins import require_named_code, trust_named_code
from learning.files import checkpoint
from learning.settings import RunSettings

_FREE_IN_A_METHOD = {"seed", "use_dummy_vec_env", *FREE_TO_CHANGE}
_OF_TRAINING_ONLY = {"peer_labels", "opponent_id", "opponent_pool", *PROCESS_SETTINGS}


@dataclass
class Entrant:
    name: str
    file: Path
    trained: Trained
    method: str = ""
    """Shared by agents that differ in their seed alone."""

    @property
    def wrappers(self) -> dict[str, Any]:
        groups = (self.trained.config[wrapper.Settings] for wrapper in WRAPPERS.values())
        return {name: value for group in groups for name, value in group.model_dump().items()}

    def game(self, listed: PoolFile | None) -> dict[str, Any]:
        """The settings in which its game, with the peers that are `listed`, is not the default."""
        group, name = self.trained.config[GameSettings], self.trained.config[RunSettings].env_name
        names = set(group.changed()) - _OF_TRAINING_ONLY - set(group.self_play_only)
        own = group.model_dump(include=names)
        if listed:
            own = {key: value for key, value in own.items() if not is_about_pools(key, type(group))}
        require_named_code(name, own)
        if listed:
            own["pool_file"] = listed.model_dump()
            trust_named_code(name, own)
        return {"env_name": name, **own}


def load_entrants(sources: Sequence[str]) -> list[Entrant]:
    """A study's or a population's folder stands for all its runs."""
    paths = [path for source in sources for path in _runs_in(user_path(source))]
    files = [checkpoint.locate(path).resolve() for path in paths]
    names = [_short_name(path) for path in paths]
    entrants = []
    for path, file, name in zip(paths, files, names, strict=True):
        if files.count(file) > 1:
            raise UserError(f"{path} is given twice.")
        trained = Trained.load(file)
        if trained.policy.knows_peer:
            raise UserError(f"{path} must be told who its peer is, so it cannot meet others.")
        entrants.append(Entrant(name if names.count(name) == 1 else str(path), file, trained))
    methods: dict[str, str] = {}
    for entrant, path in zip(entrants, paths, strict=True):
        settings = entrant.trained.config.to_dict()
        alike = {name: value for name, value in settings.items() if name not in _FREE_IN_A_METHOD}
        stage = path.stem if RunFolder.holding(entrant.file) else entrant.trained.step
        key = json.dumps([alike, stage if path.is_file() else "latest"])
        if key not in methods:
            title = settings["exp_name"]
            methods[key] = title if title and title not in methods.values() else entrant.name
        entrant.method = methods[key]
    return sorted(entrants, key=lambda each: list(methods.values()).index(each.method))


def shared_game(entrants: Sequence[Entrant], listed: PoolFile | None) -> dict[str, Any]:
    first, *others = (entrant.game(listed) for entrant in entrants)
    for entrant, game in zip(entrants[1:], others, strict=True):
        for name in first | game:
            if first.get(name) != game.get(name):
                is_pool = is_about_pools(name, type(entrant.trained.config[GameSettings]))
                advice = "name the peers with --pool-file" if is_pool else "they play other games"
                raise UserError(
                    f"{entrants[0].name} and {entrant.name} differ in {flag(name)}: {advice}."
                )
    return first


def _runs_in(path: Path) -> list[Path]:
    runs = sorted(record.parent for record in path.glob(f"runs/*/{RECORD}"))
    if unfinished := [run for run in runs if not (run / RESULT).exists()]:
        raise UserError(f"{unfinished[0]} is unfinished. Finish it, or name the runs one by one.")
    return runs or [path]


def _short_name(path: Path) -> str:
    path = path.resolve()
    if path.is_dir():
        return path.name
    folder = RunFolder.holding(path)
    return f"{folder.name} ({path.stem})" if folder else path.stem
