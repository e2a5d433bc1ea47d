"""Our packages have common names, so a user's `environment.py` can stand in their way.

This module finds such files without running them, and imports nothing of ours.
"""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("environment", "learning", "evaluation", "experiments")


def prefer_ours() -> None:
    """For a command. Its jobs and workers inherit the path."""
    if _namesakes(*PACKAGES, "train", "arguments"):
        sys.path.insert(0, str(ROOT))


def require_unhidden() -> None:
    """For the user's own program, in which their file's name must keep its meaning."""
    namesakes = _namesakes(*PACKAGES)
    for name, file in namesakes.items():
        if file:
            raise ImportError(
                f"{file} hides Rapport's own package `{name}`, so `rapport` cannot be used from "
                f"this program. Rename it, for example to my_{name}."
            )
    if namesakes and str(ROOT) not in sys.path:
        sys.path.append(str(ROOT))  # Any package on the path wins over a mere folder.


def _namesakes(*names: str) -> dict[str, str | None]:
    """The file that `import` would take in place of ours, or None for a folder of that name."""
    found = {}
    for name in names:
        module = sys.modules.get(name)
        spec = getattr(module, "__spec__", None) or PathFinder.find_spec(name)
        ours = ROOT / name / "__init__.py" if name in PACKAGES else ROOT / f"{name}.py"
        if spec and not (spec.origin and ours.samefile(spec.origin)):
            found[name] = spec.origin
    return found
