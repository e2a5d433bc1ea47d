"""What a study file may say, and the methods that it stands for."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from environment import Settings, UserError
from environment.common.settings import flag
from environment.common.yaml_files import read_yaml
from experiments.jobs.inputs import PATH_SETTINGS
from experiments.jobs.job import folder_name
from experiments.stages import check_inputs
from learning import Config, configure
from learning.monitor.settings import MonitorSettings
from learning.pretrained import OPPONENT_ID

MOST_RUNS = 10_000
_OWN_KEYS = {"seed": "seeds", "seeds": "seeds", "recipe": "recipes", "env_name": "env_name"}
_FILE_SETTINGS = ("pool_file", "env_config", *PATH_SETTINGS)

Seed = Annotated[int, pydantic.Field(ge=0, lt=2**32)]


class StudyFile(Settings):
    env_name: str
    recipes: tuple[str, ...] = pydantic.Field(min_length=1)
    seeds: tuple[Seed, ...] = pydantic.Field(min_length=1)
    settings: dict[str, Any] = pydantic.Field(default_factory=dict)
    grid: dict[str, list[Any]] = pydantic.Field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_yaml(path)
        if re.fullmatch(r"\d+", count := str(content.get("seeds"))) and int(count) > 1:
            raise UserError(
                f"{path}: seeds: {count} could be one seed or a number of them. Write a list, "
                f"such as [{count}] or [1, 2, 3]."
            )
        if isinstance(content.get("recipes"), str):
            content["recipes"] = [name.strip() for name in content["recipes"].split(",")]
        return cls.read(content, source=str(path))

    @pydantic.field_validator("settings", "grid", mode="before")
    @classmethod
    def _read_keys(cls, value: Any, about: pydantic.ValidationInfo) -> Any:
        if not isinstance(value, dict | None):
            raise ValueError("needs indented lines of `setting: value`.")
        read = {str(key).lstrip("-").replace("-", "_"): item for key, item in (value or {}).items()}
        for name, item in read.items():
            if name in _OWN_KEYS:
                raise ValueError(f"{name} belongs at the top of the file, as {_OWN_KEYS[name]}.")
            if about.field_name == "grid" and not (isinstance(item, list) and item):
                raise ValueError(f"{name} needs a list of values in [ ], not {item!r}.")
        return read

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        for name, values in (("recipes", self.recipes), ("seeds", self.seeds)):
            if len(set(values)) < len(values):
                raise ValueError(f"{name} lists {max(values, key=values.count)} twice.")
        if both := [name for name in self.grid if name in self.settings]:
            raise ValueError(f"{both[0]} is in both settings and grid.")
        runs = math.prod(map(len, (self.recipes, self.seeds, *self.grid.values())))
        if runs > MOST_RUNS:
            raise ValueError(f"that makes {runs:,} runs, and the limit is {MOST_RUNS:,}.")
        return self


@dataclass(frozen=True)
class Method:
    """A recipe at one point of the grid."""

    recipe: str
    point: dict[str, Any]
    config: Config

    @property
    def place(self) -> str:
        return " ".join(f"{name}={_label(value)}" for name, value in self.point.items())

    @property
    def name(self) -> str:
        return f"{self.recipe} {self.place}".strip()


def read_methods(study: StudyFile, path: Path, flags: Mapping[str, Any]) -> list[Method]:
    """Each is checked as a run is before it starts. `flags` overrule the file's settings."""
    for name in flags:
        if name in _OWN_KEYS or name in study.grid:
            raise UserError(f"{flag(name)} cannot be given: {path} chooses it.")
    stems = [Path(recipe.replace("\\", "/")).stem for recipe in study.recipes]
    methods: list[Method] = []
    for recipe, stem in zip(study.recipes, stems, strict=True):
        name = stem if stems.count(stem) == 1 else recipe
        source = _beside(path, recipe) if Path(recipe).suffix else recipe
        for values in itertools.product(*study.grid.values()):
            point = dict(zip(study.grid, values, strict=True))
            own = study.settings | point
            own |= {key: _beside(path, own[key]) for key in _FILE_SETTINGS if key in own}
            try:
                config = _checked(study.env_name, source, own | dict(flags))
            except UserError as error:
                at = "".join(f", {key}: {value}" for key, value in point.items())
                raise UserError(f"{path} (recipe {recipe}{at}): {error}") from None
            methods.append(Method(name, _as_understood(point, config), config))
    _refuse_repeats([folder_name(method.name) for method in methods], path)
    return methods


def _checked(env_name: str, recipe: str, values: Mapping[str, Any]) -> Config:
    config = configure(env_name, recipe, **values)
    if not config[MonitorSettings].eval_repeats:
        raise UserError("a study scores every run, so --eval-repeats cannot be 0.")
    check_inputs(config)
    return config


def _beside(study: Path, value: Any) -> Any:
    """A file that a study names is looked for beside it first."""
    if not isinstance(value, str):
        return value
    near = study.parent / value.replace("\\", "/")
    return str(near) if Path(str(near).replace(OPPONENT_ID, "0")).exists() else value


def _as_understood(point: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """So that 1e-3 and 0.001 name the same runs."""
    read = {key: value for key, value in config.to_dict().items() if key not in _FILE_SETTINGS}
    return {name: read.get(name, written) for name, written in point.items()}


def _label(value: Any) -> str:
    return "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _refuse_repeats(names: Sequence[str], path: Path) -> None:
    if len(set(names)) < len(names):
        raise UserError(
            f"{path}: the recipes and the grid give {max(names, key=names.count)} twice."
        )
