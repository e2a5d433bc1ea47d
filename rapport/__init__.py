"""Train agents that work out who they are playing with, and adapt within a few episodes.

    import rapport

    run = rapport.train("KuhnPoker")
    print(rapport.evaluate(run).scores["return"].overall)

Names are imported on first use, so that `rapport --help` need not wait for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rapport.own_packages import require_unhidden

if TYPE_CHECKING:
    from rapport.api import (
        Agent,
        Callback,
        Experiment,
        Result,
        TrainedRun,
        UserError,
        check,
        cross_play,
        evaluate,
        export,
        load_agent,
        study,
        train,
    )

__all__ = [
    "Agent",
    "Callback",
    "Experiment",
    "Result",
    "TrainedRun",
    "UserError",
    "check",
    "cross_play",
    "evaluate",
    "export",
    "load_agent",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_unhidden()
    return getattr(importlib.import_module("rapport.api"), name)


def __dir__() -> list[str]:
    return __all__
