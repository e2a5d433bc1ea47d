"""`rapport study`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from environment.common.flags import add_flags
from environment.common.paths import user_path
from experiments.commands.shared import Command
from experiments.study.plan import OUTPUTS, plan_study
from experiments.study.results import conclude_study
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups


def main(words: Sequence[str]) -> int:
    about = (
        "Train and evaluate every recipe of a study file, with every seed and at every point of "
        "its grid. Training flags overrule the file's settings."
    )
    command = Command("study", "FILE", about, words)
    keys = "YAML with env_name, recipes and seeds, and optionally settings and grid."
    command.parser.add_argument("file", metavar="FILE", help=keys)
    add_flags(command.parser, all_groups(), ALIASES)
    flags = command.parse()
    path, folder = user_path(flags.pop("file")), command.folder
    runs = plan_study(path, folder, command.runner, command.plugins, flags)

    def conclude(failures: Mapping[Path, str]) -> str:
        summary = conclude_study(runs, failures, folder)
        return f"{summary}\n\nWrote results.csv, summary.csv and report.html in {folder}"

    return command.carry_out([run.job for run in runs], OUTPUTS, conclude)
