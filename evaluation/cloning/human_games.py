"""The human games of Carroll et al. (2019), as the `overcooked-ai` package holds them."""

import ast
import functools
import importlib.util
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from environment import UserError
from environment.common.arrays import Array
from environment.overcooked_ai.layout import CLASSIC, Layout
from environment.overcooked_ai.state import DIRECTIONS, INTERACT
from evaluation.cloning.frames import read_columns
from evaluation.cloning.recorded import RecordedGame

_OLD_NAMES = {"random0": "forced_coordination", "random3": "counter_circuit"}
_MOVES = [*DIRECTIONS, (0, 0)]
_REWARD = 5


def find_table(half: str, folder: Path | None = None) -> Path:
    """The file of the `train` or `test` half; by default the package's, which is not imported."""
    if folder is None:
        package = importlib.util.find_spec("overcooked_ai_py")
        if not (package and package.origin):
            raise UserError(
                "The human games are in a package that is not installed. Give --games FOLDER, or "
                "run: pip install --no-deps overcooked-ai==1.1.0"
            )
        folder = Path(package.origin).parent / "data" / "human_data"
    return folder / f"clean_{half}_trials.pickle"


def read_human_games(path: Path) -> list[RecordedGame]:
    """Those of every layout in the file."""
    columns = read_columns(path)
    try:
        return [_game(columns, rows) for rows in rows_of_games(columns)]
    except KeyError as error:
        raise UserError(f"{path} is not one of the 2019 tables: it lacks {error}.") from None
    except (ValueError, TypeError, SyntaxError, IndexError) as error:
        raise UserError(f"{path} is not one of the 2019 tables: {error}") from None


def rows_of_games(columns: Mapping[str, Array]) -> Iterator[Array]:
    """The table's rows for each game, in the order of play."""
    layouts, pairs = columns["layout_name"], columns["workerid_num"]
    for layout in dict.fromkeys(layouts):
        is_there = layouts == layout
        for pair in np.unique(pairs[is_there]):
            yield np.flatnonzero(is_there & (pairs == pair))


def _game(columns: Mapping[str, Array], rows: Array) -> RecordedGame:
    first = {name: column[rows[0]] for name, column in columns.items()}
    name = _OLD_NAMES.get(first["layout_name"], first["layout_name"])
    if name not in CLASSIC:
        raise ValueError(f"it has the unknown layout {name!r}.")
    cooks = ast.literal_eval(first["state"])["players"]
    starts = tuple((int(cook["position"][0]), int(cook["position"][1])) for cook in cooks)
    return RecordedGame(
        name=f"Game {first['workerid_num']:.0f} of {name}",
        layout=Layout.load(name),
        lighting="old",
        starts=starts,
        actions=np.array([_joint_action(text) for text in columns["joint_action"][rows]]),
        soups=columns["reward"][rows] / _REWARD,
    )


@functools.lru_cache(maxsize=64)
def _joint_action(text: str) -> tuple[int, int]:
    first, second = (
        INTERACT if str(action).lower() == "interact" else _MOVES.index(tuple(action))
        for action in ast.literal_eval(text)
    )
    return first, second
