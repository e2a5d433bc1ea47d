"""Work of more than one run.

Names are imported on first use, so that `python -m experiments` starts before torch does.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.vbpe import train_vbpe

__all__ = ["train_vbpe"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("experiments.vbpe"), name)
