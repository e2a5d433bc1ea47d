"""`rapport cross-play`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from environment.common.flags import add_flags
from evaluation.invocation import take
from experiments.commands.shared import Command
from experiments.cross_play.plan import OUTPUTS, CrossPlaySettings, plan_cross_play
from experiments.cross_play.results import conclude_cross_play


def main(words: Sequence[str]) -> int:
    command = Command("cross-play", "AGENT...", "Play every agent against every peer set.", words)
    sources = "Run folders, checkpoints, or the folders of studies and populations."
    command.parser.add_argument("agents", metavar="AGENT", nargs="+", help=sources)
    add_flags(command.parser, [CrossPlaySettings])
    options, folder = command.parse(), command.folder
    settings = take(CrossPlaySettings, options)
    plan = plan_cross_play(options["agents"], settings, folder, command.runner, command.plugins)

    def conclude(failures: Mapping[Path, str]) -> str:
        summary = conclude_cross_play(plan, failures, folder)
        return f"{summary}\n\nWrote cross_play.csv, summary.csv and report.html in {folder}"

    return command.carry_out(plan.jobs, OUTPUTS, conclude)
