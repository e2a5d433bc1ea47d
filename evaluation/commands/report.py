"""`rapport report`: one page about one run or several."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from environment import Settings
from environment.common.flags import add_flags
from environment.common.paths import user_path
from environment.common.settings import Repeats
from evaluation.commands import new_parser
from evaluation.invocation import take
from evaluation.report.page import write_report
from learning.runtime import prepare


class ReportSettings(Settings):
    """Report"""

    repeats: Repeats | None = None
    """Periods against each peer set; by default each run's --eval-repeats."""
    names: tuple[str, ...] = ()
    """What to call the runs, one for each; by default their --exp-name or folder."""
    threads: int | None = Field(None, ge=1, le=1024)
    """CPU threads; by default one for each core."""


def main(words: Sequence[str]) -> int:
    parser = new_parser("report", words)
    parser.add_argument(
        "sources", metavar="DIR", nargs="+", help="Run folders, or checkpoints, of one game."
    )
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="By default report.html: in the run folder if there is just one, or else here.",
    )
    add_flags(parser, [ReportSettings])
    options = parser.parse(words)
    settings = take(ReportSettings, options)
    prepare(settings.threads, cuda=False)
    sources = [user_path(source) for source in options["sources"]]
    is_one_folder = len(sources) == 1 and sources[0].is_dir()
    out = options["out"] or (sources[0] if is_one_folder else Path()) / "report.html"
    for note in write_report(sources, out, settings.repeats, settings.names):
        print(note)
    print(f"Wrote {out}")
    return 0
