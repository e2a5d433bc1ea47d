"""Reading the columns of a pickled pandas DataFrame, with no pandas and without running code.

A pickle works by calling what it names. Here every name that such a frame needs stands for a
class that only keeps its arguments, and any other name is refused.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from environment import UserError
from environment.common.arrays import Array

_NAMES = {
    "numpy": ("ndarray", "dtype"),
    "numpy.core.multiarray": ("_reconstruct",),
    "pandas.core.frame": ("DataFrame",),
    "pandas.core.indexes.base": ("Index", "_new_Index"),
    "pandas.core.indexes.numeric": ("Int64Index",),
    "pandas.core.internals.managers": ("BlockManager",),
}
_NUMBERS = ("b1", "i8", "f8")


class _Inert:
    __slots__ = ("arguments", "state")

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Refused(Exception):
    """Its argument is the name."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if name not in _NAMES.get(module, ()):
            raise _Refused(f"{module}.{name}")
        # A class for each use, so that a file cannot change the one that the next file gets.
        return type(name, (_Inert,), {"__slots__": ()})


def read_columns(path: Path) -> dict[str, Array]:
    """By name, each [rows]. Text comes as an array of objects."""
    try:
        with path.open("rb") as file:
            frame = _Unpickler(file).load()
        table = frame.state["_data"].state[3]["0.14.1"]
        names = _array(table["axes"][0].arguments[1]["data"])
        return {
            str(names[place]): column
            for block in table["blocks"]
            for place, column in zip(
                _array(block["mgr_locs"]), _array(block["values"]), strict=True
            )
        }
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except _Refused as error:
        raise UserError(
            f"{path} asks for {str(error)!r:.80}, which the 2019 tables do not need. "
            "Nothing in it was run."
        ) from None
    except Exception:  # A damaged pickle can raise almost anything.
        raise UserError(f"{path} is damaged, or is not one of the 2019 tables.") from None


def _array(stored: _Inert) -> Array:
    _, shape, dtype, is_fortran, content = stored.state
    kind = dtype.arguments[0]
    if kind in _NUMBERS:
        flat = np.frombuffer(content, dtype.state[1] + kind)
        return flat.reshape(shape, order="F" if is_fortran else "C")
    return np.fromiter(content, object).reshape(shape)
