"""`rapport export`: an agent as a file that plays without Rapport."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from environment import Settings
from environment.common.flags import add_flags
from environment.common.paths import user_path
from environment.common.settings import Count, Limit, Whole
from evaluation.commands import new_parser
from evaluation.export import destination
from evaluation.invocation import take
from evaluation.text import aligned
from learning.acting.agent import load_agent
from learning.export import SUFFIXES, export_agent


class ExportSettings(Settings):
    """Export"""

    window: Annotated[Count, Limit(10_000)] | None = None
    """The history keeps only this many episodes, the current one included."""
    seat: Whole | None = None
    """The seat of a self-play agent; by default its --player-id."""
    opponent: Whole | None = None
    """For an agent that is told which training peer it meets: that peer's index."""


def main(words: Sequence[str]) -> int:
    parser = new_parser("export", words)
    parser.add_argument("source", metavar="AGENT", help="A run folder or a checkpoint.")
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="An .onnx file, or a .pt2 file for torch.export. By default agent.onnx, in the run "
        "folder if one is given.",
    )
    add_flags(parser, [ExportSettings])
    options = parser.parse(words)
    out, description = export(options["source"], options["out"], take(ExportSettings, options))
    print(f"Wrote {out}: {out.stat().st_size / 1e6:.2f} MB.")
    for side in ("inputs", "outputs"):
        tensors = description[side].items()
        rows = [[name, f"[batch, {each['size']}]", each["dtype"]] for name, each in tensors]
        print(f"\n{aligned([[side, 'shape', 'type'], *rows])}")
    if side := description["picture_size"]:
        print(f"\nShrink pictures to at most {side} by {side} first, as docs/export.md shows.")
    return 0


def export(source: str, out: str | None, settings: ExportSettings) -> tuple[Path, dict[str, Any]]:
    """Gives the file, and the description that it holds."""
    folder = user_path(source) if user_path(source).is_dir() else Path()
    file = destination("--out", out or folder / "agent.onnx", *SUFFIXES)
    trained = load_agent(source, seat=settings.seat).trained
    return file, export_agent(trained, file, settings.window, settings.opponent)
