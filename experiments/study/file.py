"""What a study file may say."""

import math
import re
from pathlib import Path
from typing import Any, Self

import pydantic

from environment import Settings, UserError
from environment.common.yaml_files import read_yaml
from evaluation.settings import Seed

MOST_RUNS = 10_000
OWN_KEYS = {"seed": "seeds", "seeds": "seeds", "recipe": "recipes", "env_name": "env_name"}


class StudyFile(Settings):
    read_later = ("settings", "grid")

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
            if name in OWN_KEYS:
                raise ValueError(f"{name} belongs at the top of the file, as {OWN_KEYS[name]}.")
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
