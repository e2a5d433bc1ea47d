"""The kitchen file: what it may say, and the checks that make it playable."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
import pydantic

from environment.common.arrays import Array
from environment.common.errors import UserError, did_you_mean
from environment.common.paths import user_path
from environment.common.settings import Horizon, Settings, Weight
from environment.common.yaml_files import read_yaml

BUILT_IN = Path(__file__).parent / "kitchens"
MAX_SIDE = 32
MAX_ITEMS = 32
TILES = ".XBD"
FLOOR, COUNTER, BOARD, DELIVERY = range(4)
# In the order of a desire's bits.
Food = Literal["onion", "tomato", "lettuce", "carrot", "potato", "broccoli"]
FOODS: tuple[str, ...] = get_args(Food)


def _read_coordinates(value: Any) -> Any:
    if isinstance(value, str) and (span := re.fullmatch(r" *(\d{1,2}) *\.\. *(\d{1,2}) *", value)):
        if int(span[1]) > int(span[2]):
            raise ValueError(f"the span {value} runs backwards.")
        return list(range(int(span[1]), int(span[2]) + 1))
    return value if value is None or isinstance(value, list | tuple) else [value]


Coordinates = Annotated[list[int] | None, pydantic.BeforeValidator(_read_coordinates)]


class Region(Settings):
    """Cells by their coordinates: a number, a list or a span such as `2..4`; all if left out."""

    x: Coordinates = None
    y: Coordinates = None

    def cells(self, tiles: Array) -> Array:
        """A mask over the map."""
        y, x = np.indices(tiles.shape)
        return np.isin(x, x if self.x is None else self.x) & np.isin(
            y, y if self.y is None else self.y
        )

    def check_inside(self, tiles: Array, key: str) -> None:
        height, width = tiles.shape
        for axis, values, size in (("x", self.x, width), ("y", self.y, height)):
            if any(not 0 <= value < size for value in values or ()):
                raise ValueError(
                    f"{key}: {axis} = {values} leaves the map, where it is 0..{size - 1}."
                )


class Item(Region):
    kind: Literal[Food, "plate"]


class Rewards(Settings):
    delivery: Weight = 10
    progress: Weight = 1
    novelty: float = 0.5
    step: float = -0.2


class Kitchen(Settings):
    map: str
    starts: tuple[Region, Region]
    items: tuple[Item, ...] = pydantic.Field(max_length=MAX_ITEMS)
    recipes: tuple[Annotated[list[Food], pydantic.Field(min_length=1, max_length=2)], ...]
    pantry: Region
    handover: Region
    rewards: Rewards = Rewards()
    horizon: Horizon = 40
    rooms: tuple[Region, ...] = (Region(),)
    key_point: Region | None = None

    @classmethod
    def load(cls, name: str | Path) -> "Kitchen":
        """A built-in kitchen by its name, or a file."""
        built_in = {path.stem: path for path in BUILT_IN.glob("*.yaml")}
        path = built_in.get(str(name), user_path(name))
        if not path.exists():
            raise UserError(
                f"there is no kitchen file {name}.{did_you_mean(str(name), built_in)} The paper's "
                "kitchen is the default, so for that one the flag can be dropped. Built in: "
                f"{', '.join(sorted(built_in))}."
            )
        content = read_yaml(path)
        if "map" not in content:
            raise UserError(
                f"{path}: map: is missing. If this is the PACE authors' file, drop the flag: "
                "their kitchen is the default. docs/games.md lists the keys of a kitchen file."
            )
        return cls.read(content, source=str(path))

    @property
    def tiles(self) -> Array:
        return np.array([[TILES.index(tile) for tile in row] for row in self.map.split()])

    def start_cells(self, cook: int) -> Array:
        tiles = self.tiles
        return np.asarray(self.starts[cook].cells(tiles) & (tiles == FLOOR))

    def item_cells(self, item: Item) -> Array:
        tiles = self.tiles
        return np.asarray(item.cells(tiles) & (tiles == COUNTER))

    @pydantic.field_validator("map")
    @classmethod
    def _check_map(cls, text: str) -> str:
        rows = text.upper().split()
        for number, row in enumerate(rows):
            if unknown := set(row) - set(TILES):
                raise ValueError(f"row y={number} has {min(unknown)!r}; tiles are . X B and D.")
            if len(row) != len(rows[0]):
                raise ValueError(f"row y={number} has {len(row)} tiles, the first {len(rows[0])}.")
        if any("".join(rows).count(tile) != 1 for tile in "BD"):
            raise ValueError("needs exactly one cutting board (B) and one delivery (D).")
        if max(len(rows), len(rows[0])) > MAX_SIDE:
            raise ValueError(f"is larger than the limit of {MAX_SIDE} tiles a side.")
        if "." in rows[0] + rows[-1] + "".join(row[0] + row[-1] for row in rows):
            raise ValueError("must have no floor on its border.")
        return "\n".join(rows)

    @pydantic.model_validator(mode="after")
    def _check_playable(self) -> Self:
        kinds = [item.kind for item in self.items]
        if kinds.count("plate") != 1:
            raise ValueError("items: needs exactly one plate.")
        if not self.recipes:
            raise ValueError("recipes: needs at least one.")
        for recipe in self.recipes:
            if len(set(recipe)) != len(recipe) or not set(recipe) <= set(kinds):
                raise ValueError(f"recipes: {recipe} needs different foods that are among items.")
        tiles = self.tiles
        for key, region in self._named_regions().items():
            region.check_inside(tiles, key)
        if np.any(np.sum([room.cells(tiles) for room in self.rooms], axis=0) != 1):
            raise ValueError("rooms: every cell must lie in exactly one room.")
        if not (self.handover.cells(tiles) & (tiles == COUNTER)).any():
            raise ValueError("handover: has no counter.")
        if self.key_point and not (self.key_point.cells(tiles) & (tiles == FLOOR)).any():
            raise ValueError("key_point: has no floor.")
        _check_room("starts", [self.start_cells(cook) for cook in range(2)], "floor cell")
        _check_room("items", [self.item_cells(item) for item in self.items], "plain counter")
        return self

    def _named_regions(self) -> dict[str, Region]:
        regions = {key: getattr(self, key) for key in ("pantry", "handover", "key_point")}
        for key in ("starts", "items", "rooms"):
            regions |= {f"{key}: entry {n}": each for n, each in enumerate(getattr(self, key), 1)}
        return {key: region for key, region in regions.items() if region}


def _check_room(key: str, regions: list[Array], cell: str) -> None:
    """Refuse regions that the things placed before could fill."""
    for number, region in enumerate(regions):
        rivals = sum(bool((region & earlier).any()) for earlier in regions[:number])
        if region.sum() <= rivals:
            raise ValueError(f"{key}: entry {number + 1} may be left with no free {cell}.")
