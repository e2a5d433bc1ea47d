"""The five classic layouts, and layout files in the format of the `overcooked-ai` package."""

import ast
import os
from pathlib import Path
from typing import Any

import pydantic

from environment.common.errors import UserError, did_you_mean
from environment.common.paths import user_path
from environment.common.settings import Settings
from environment.common.yaml_files import read_text

CLASSIC = {
    "cramped_room": "XXPXX O..2O X1..X XDXSX",
    "asymmetric_advantages": "XXXXXXXXX O.XSXOX.S X...P.1.X X2..P...X XXXDXDXXX",
    "coordination_ring": "XXXPX X.1.P D2X.X O...X XOSXX",
    "forced_coordination": "XXXPX O.X1P O2X.X D.X.X XXXSX",
    "counter_circuit": "XXXPPXXX X..2...X D.XXXX.S X..1...X XXXOOXXX",
}
MAX_SIDE = 24

_NEEDED = {"P": "pot", "O": "onions", "D": "dishes", "S": "serving hatch"}
_ORDERS = [{"ingredients": ["onion"] * 3}]
_LACKING = {
    "start_bonus_orders": "bonus orders",
    "order_bonus": "bonus orders",
    "start_state": "a start state",
    "rew_shaping_params": "shaping of its own",
    "num_items_for_soup": "another size of soup",
    **dict.fromkeys(("cook_time", "recipe_times", "onion_time", "tomato_time"), "cooking times"),
    **dict.fromkeys(
        ("delivery_reward", "recipe_values", "onion_value", "tomato_value"), "prices for soups"
    ),
}


class Layout(Settings):
    """A run keeps this, and not the path, so that it does not depend on the file."""

    name: str
    grid: str
    """Rows apart by spaces, with `.` for floor."""

    @classmethod
    def load(cls, name: str | Path) -> "Layout":
        """A classic layout by its name, or a file."""
        if str(name) in CLASSIC:
            return cls(name=str(name), grid=CLASSIC[str(name)])
        path = user_path(name)
        if not os.path.lexists(path):
            raise UserError(
                f"there is no layout file {name}.{did_you_mean(str(name), CLASSIC)} Built in: "
                f"{', '.join(CLASSIC)}."
            )
        entries = _read_entries(path)
        grid = _literal(entries.pop("grid", None))
        if not isinstance(grid, str):
            raise UserError(f'{path}: "grid" must be there, with the rows as text.')
        rows = (row.strip().replace(" ", ".") for row in grid.splitlines() if row.strip())
        layout = cls.read({"name": path.stem, "grid": " ".join(rows)}, source=str(path))
        _refuse_what_we_lack(entries, path)
        return layout

    @property
    def rows(self) -> list[str]:
        return self.grid.split()

    @property
    def classic_name(self) -> str | None:
        """The name of the classic layout with this grid, whatever the file was called."""
        return next((name for name, grid in CLASSIC.items() if grid == self.grid), None)

    @pydantic.field_validator("grid")
    @classmethod
    def _check_grid(cls, grid: str) -> str:
        rows = grid.split()
        tiles = "".join(rows)
        if "T" in tiles:
            raise ValueError("needs tomatoes (T), which OvercookedAI lacks.")
        if sorted(filter(str.isdigit, tiles)) != ["1", "2"]:
            raise ValueError("must have exactly two cooks, 1 and 2.")
        for y, row in enumerate(rows):
            if unknown := set(row) - set(".XPODS12"):
                raise ValueError(f"row {y + 1} has {min(unknown)!r}; tiles are X P O D S 1 and 2.")
            if len(row) != len(rows[0]):
                raise ValueError(f"row {y + 1} has {len(row)} tiles, and the first {len(rows[0])}.")
        if max(len(rows), len(rows[0])) > MAX_SIDE:
            raise ValueError(f"is larger than the limit of {MAX_SIDE} tiles a side.")
        if set(".12") & set(rows[0] + rows[-1] + "".join(row[0] + row[-1] for row in rows)):
            raise ValueError("must have no floor on its border.")
        for tile, what in _NEEDED.items():
            if tile not in tiles:
                raise ValueError(f"has no {what} ({tile}).")
        return " ".join(rows)


def _read_entries(path: Path) -> dict[Any, ast.expr]:
    """The makers' package runs such a file as Python. Here it is only parsed."""
    text = read_text(path)
    try:
        tree = ast.parse(text.strip() or "None", mode="eval").body
    except SyntaxError as error:
        line = (error.lineno or 1) + text.count("\n") - text.lstrip().count("\n")
        raise UserError(f"{path}, line {line}: {error.msg}.") from None
    except (MemoryError, RecursionError):
        raise UserError(f"{path} is nested too deeply.") from None
    if not isinstance(tree, ast.Dict) or not all(isinstance(k, ast.Constant) for k in tree.keys):
        raise UserError(f'{path} must hold one dict, such as {{"grid": ...}}. It is never run.')
    return {_literal(key): value for key, value in zip(tree.keys, tree.values, strict=True)}


def _literal(node: ast.expr | None) -> Any:
    """Code stays the node that it is, which equals no value."""
    try:
        return node and ast.literal_eval(node)
    except (ValueError, TypeError):
        return node


def _refuse_what_we_lack(entries: dict[Any, ast.expr], path: Path) -> None:
    orders = _literal(entries.pop("start_all_orders", None))
    if "tomato" in str(orders):
        raise UserError(f"{path}: start_all_orders needs tomatoes, which OvercookedAI lacks.")
    for key, value in entries.items():
        if key not in _LACKING:
            hint = did_you_mean(str(key), ["grid", "start_all_orders", *_LACKING])
            raise UserError(f"{path}: unknown key {key!r}.{hint}")
        if _literal(value) not in (None, []):
            raise UserError(f"{path}: {key} needs {_LACKING[key]}, which OvercookedAI lacks.")
    if orders != _ORDERS:
        raise UserError(
            f"{path}: start_all_orders must be {_ORDERS}. OvercookedAI lacks other orders, and "
            "with none listed the makers' package pays for every soup."
        )
