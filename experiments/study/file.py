"""What a study file may say."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pydantic

from environment import Settings, UserError
from environment.common.errors import did_you_mean
from environment.common.settings import Count, PositiveDuration
from environment.common.yaml_files import read_yaml
from evaluation.settings import Seed
from experiments.study.space import Space, read_space

MOST_RUNS = 10_000
OWN_KEYS = {"seed": "seeds", "seeds": "seeds", "recipe": "recipes", "env_name": "env_name"}


@dataclass(frozen=True)
class StudyGame:
    """An environment with settings of its own, such as a layout or a pool."""

    name: str
    """Empty in a study that lists no `games`."""
    env_name: str
    recipes: tuple[str, ...]
    settings: dict[str, Any]


class Tuning(Settings):
    """The search that chooses each method's settings before it is scored."""

    read_later = ("space", "spaces")

    trials: Count
    """For each method in each game."""
    seeds: tuple[Seed, ...] = pydantic.Field(default=(1000,), min_length=1)
    """Each trial trains once with each, and scores their mean."""
    round_size: Count = 4
    """Trials that are proposed together. The first round is drawn at random."""
    steps: PositiveDuration = "100%"
    """The length of a trial, in steps or as a share of a scored run's."""
    space: dict[str, Any] = pydantic.Field(default_factory=dict)
    """What every method searches."""
    spaces: dict[str, Any] = pydantic.Field(default_factory=dict)
    """By recipe: what it searches besides, or instead."""

    def space_of(self, recipe: str) -> Space:
        """`recipe` is as the study lists it."""
        return dict(self.space | self.spaces.get(recipe, self.spaces.get(stem_of(recipe), {})))

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_a_count_of_seeds(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("needs indented lines, such as `trials: 12`.")
        if problem := _problem_with_seeds(value):
            raise ValueError(problem)
        return value

    @pydantic.field_validator("space", mode="before")
    @classmethod
    def _read_space(cls, value: Any) -> Any:
        return read_space(_read_settings(value))

    @pydantic.field_validator("spaces", mode="before")
    @classmethod
    def _read_spaces(cls, value: Any) -> Any:
        if not isinstance(value, dict | None):
            raise ValueError("needs indented lines of `recipe:`, each with a space under it.")
        spaces = {}
        for recipe, space in (value or {}).items():
            try:
                spaces[str(recipe)] = read_space(_read_settings(space))
            except ValueError as error:
                raise ValueError(f"{recipe}: {error}") from None
        return spaces


class StudyFile(Settings):
    """Recipes and seeds in one game or several, with a grid or a search over their settings."""

    read_later = ("settings", "grid", "games")

    env_name: str | None = None
    recipes: tuple[str, ...] = pydantic.Field(min_length=1)
    seeds: tuple[Seed, ...] = pydantic.Field(min_length=1)
    settings: dict[str, Any] = pydantic.Field(default_factory=dict)
    grid: dict[str, list[Any]] = pydantic.Field(default_factory=dict)
    games: dict[str, Any] = pydantic.Field(default_factory=dict)
    tuning: Tuning | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_yaml(path)
        if problem := _problem_with_seeds(content):
            raise UserError(f"{path}: {problem}")
        if isinstance(content.get("recipes"), str):
            content["recipes"] = _read_names(content["recipes"])
        return cls.read(content, source=str(path))

    def each_game(self) -> list[StudyGame]:
        """With what each takes from the top of the file."""
        return [
            StudyGame(
                name,
                own.get("env_name") or self.env_name or name,
                own.get("recipes") or self.recipes,
                self.settings | {k: v for k, v in own.items() if k not in ("env_name", "recipes")},
            )
            for name, own in (self.games or {"": {}}).items()
        ]

    @pydantic.field_validator("settings", "grid", mode="before")
    @classmethod
    def _read_keys(cls, value: Any, about: pydantic.ValidationInfo) -> Any:
        read = _read_settings(value)
        for name, item in read.items():
            if about.field_name == "grid" and not (isinstance(item, list) and item):
                raise ValueError(f"{name} needs a list of values in [ ], not {item!r}.")
        return read

    @pydantic.field_validator("games", mode="before")
    @classmethod
    def _read_games(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            _refuse_repeats("it", names := _read_names(value))
            value = dict.fromkeys(names)
        games = {}
        for name, written in value.items():
            try:
                if not str(name).strip():
                    raise ValueError("a game needs a name.")
                own = games[str(name)] = _read_settings(written, allowed=("env_name",))
                if not isinstance(own.get("env_name", ""), str):
                    raise ValueError("env_name takes one name.")
                if "exp_name" in own:
                    raise ValueError("exp_name belongs under settings.")
                if "recipes" in own:
                    own["recipes"] = _read_names(own["recipes"])
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return games

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.env_name or self.games):
            raise ValueError("env_name is missing. Give it, or list several under games.")
        games = self.each_game()
        _refuse_repeats("seeds", self.seeds)
        for game in games:
            _refuse_repeats("recipes", game.recipes)
            if both := [name for name in self.grid if name in game.settings]:
                raise ValueError(f"{both[0]} is in both settings and grid.")
        each = math.prod(map(len, (self.seeds, *self.grid.values())))
        if self.tuning:
            self._check_tuning(self.tuning, games)
            each += self.tuning.trials * len(self.tuning.seeds)
        if (runs := each * sum(len(game.recipes) for game in games)) > MOST_RUNS:
            raise ValueError(f"that makes {runs:,} runs, and the limit is {MOST_RUNS:,}.")
        return self

    def _check_tuning(self, tuning: Tuning, games: Sequence[StudyGame]) -> None:
        if self.grid:
            raise ValueError("give one of grid and tuning. A search space takes lists too.")
        _refuse_repeats("tuning: seeds", tuning.seeds)
        if used := set(tuning.seeds) & set(self.seeds):
            raise ValueError(
                f"seed {min(used)} both tunes and scores. Give tuning other seeds, so that the "
                "luck that won the search is not in the score."
            )
        known = {name for game in games for each in game.recipes for name in (each, stem_of(each))}
        if unknown := [name for name in tuning.spaces if name not in known]:
            hint = did_you_mean(unknown[0], sorted(known))
            raise ValueError(f"tuning: spaces: {unknown[0]} is not among the recipes.{hint}")
        for game in games:
            for recipe in game.recipes:
                if not (space := tuning.space_of(recipe)):
                    raise ValueError(
                        f"tuning: {recipe} has nothing to search, and every method gets the same "
                        "budget. Give it settings under space or spaces."
                    )
                if both := [name for name in space if name in game.settings]:
                    raise ValueError(f"{both[0]} is in both settings and a search space.")


def stem_of(recipe: str) -> str:
    """A recipe's name, or its file's without the folder and the ending."""
    return Path(recipe.replace("\\", "/")).stem


def _read_settings(value: Any, allowed: Sequence[str] = ()) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise ValueError("needs indented lines of `setting: value`.")
    read = {str(key).lstrip("-").replace("-", "_"): item for key, item in (value or {}).items()}
    for name in read:
        if name in OWN_KEYS and name not in allowed:
            raise ValueError(f"{name} belongs at the top of the file, as {OWN_KEYS[name]}.")
    return read


def _read_names(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    if not (isinstance(names, list) and names) or any(isinstance(x, dict | list) for x in names):
        raise ValueError("needs a list of names.")
    return tuple(str(name).strip() for name in names)


def _problem_with_seeds(content: dict[str, Any]) -> str | None:
    if re.fullmatch(r"\d+", count := str(content.get("seeds"))) and int(count) > 1:
        return (
            f"seeds: {count} could be one seed or a number of them. Write a list, such as "
            f"[{count}] or [1, 2, 3]."
        )
    return None


def _refuse_repeats(name: str, values: Sequence[Any]) -> None:
    if len(set(values)) < len(values):
        raise ValueError(f"{name} lists {max(values, key=values.count)} twice.")
