"""The online test, its statistics, and reports.

Names are imported on first use, so that `python -m evaluation` starts before torch does.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluation.analysis import ANALYSES, Analysis
    from evaluation.online import online_test
    from evaluation.periods import Contestant
    from evaluation.results import Estimate, HistoryEmptied, Latents, Result, Score
    from evaluation.settings import OnlineSettings

__all__ = [
    "ANALYSES",
    "Analysis",
    "Contestant",
    "Estimate",
    "HistoryEmptied",
    "Latents",
    "OnlineSettings",
    "Result",
    "Score",
    "online_test",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("evaluation.online"), name)  # It uses them all.
