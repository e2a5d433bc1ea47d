"""`rapport study`."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.flags import add_flags
from environment.common.paths import user_path
from environment.common.settings import flag
from experiments.commands.shared import Command
from experiments.jobs import Stopped, claim, run_jobs
from experiments.study.file import StudyFile
from experiments.study.paper import write_paper_files
from experiments.study.plan import OUTPUTS, Planner
from experiments.study.study import Study
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups


def main(words: Sequence[str]) -> int:
    return _StudyCommand(words).run()


class _StudyCommand(Command):
    """Its jobs are not all known at the start: tuning draws them round by round."""

    def __init__(self, words: Sequence[str]) -> None:
        about = (
            "Train and evaluate every recipe of a study file with every seed, in every game, and "
            "at every point of its grid or after tuning. Training flags overrule its settings."
        )
        super().__init__("study", "[FILE]", about, words)
        keys = "YAML with recipes, seeds, and env_name or games; optionally settings, grid, tuning."
        self.parser.add_argument("file", metavar="FILE", nargs="?", help=keys)
        self.parser.add_argument(
            "--figures",
            metavar="DIR",
            help="Gets figures as PDF and SVG, and tables as LaTeX and Markdown. Without FILE, "
            "nothing is run, and they are made from what --run-dir holds.",
        )
        self.parser.add_argument(
            "--every-point",
            action="store_true",
            help="The figures show every point of the grid, and not only each recipe's best on "
            "validation.",
        )
        add_flags(self.parser, all_groups(), ALIASES)

    def run(self) -> int:
        flags = self.parse()
        file, figures = flags.pop("file"), flags.pop("figures")
        self._out = out = user_path(figures) if figures else None
        self._every_point = flags.pop("every_point")
        if self._every_point and not out:
            raise UserError("--every-point has no effect without --figures.")
        if out and any(each.exists() and not each.is_dir() for each in (out, *out.parents)):
            raise UserError(f"--figures takes a folder, and a file is in the way of {out}.")
        if file is not None:
            return self._run_study(user_path(file), flags)
        if not out:
            raise UserError("Give a study FILE to run, or --figures DIR to draw one that has run.")
        if unused := [*flags, *self.runner.changed(), *["dry_run"] * bool(self._is_dry)]:
            raise UserError(f"{flag(unused[0])} has no effect without a study FILE.")
        self._draw(out)
        return 0

    def _run_study(self, path: Path, flags: Mapping[str, Any]) -> int:
        file, folder = StudyFile.load(path), self.folder
        study = Study(Planner(file, path, folder, self.runner, self.plugins, flags))
        if self._is_dry:
            print(study.describe(has_folder=bool(self._folder)))
            return 0
        with claim(folder, self.name, OUTPUTS):
            try:
                outcome = study.carry_out(lambda jobs: run_jobs(jobs, self.runner))
            except Stopped as stopped:
                print("Stopped. The same command continues.")
                return 128 + stopped.signal
            if outcome.runs:
                wrote = f"Wrote report.html, results.csv and the other tables in {folder}"
                print(f"\n{outcome.summary}\n\n{wrote}", flush=True)
            if self._out and outcome.has_scores:
                self._draw(self._out)
        if outcome.failures:
            print(f"\n{outcome.failures}", file=sys.stderr)
        return 1 if outcome.failures else 0

    def _draw(self, out: Path) -> None:
        names = write_paper_files(self.folder, out, self._every_point)
        print(f"Wrote {len(names)} files of figures and tables in {out}")
