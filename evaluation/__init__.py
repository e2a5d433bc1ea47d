"""The online test, its statistics, and reports."""

from evaluation import early_import  # noqa: F401 (it must come before torch)

# isort: split
from evaluation import analyses  # noqa: F401 (they register themselves)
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
