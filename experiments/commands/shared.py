"""What the commands have in common."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from environment import UserError
from environment.common.flags import Parser, add_flags
from environment.common.paths import user_path
from evaluation.invocation import spelling, take
from experiments.jobs import Job, RunnerSettings, Stopped, claim, run_jobs
from experiments.jobs.runner import describe_failures, describe_jobs
from learning import import_plugins


def new_parser(name: str, usage: str, description: str, words: Sequence[str]) -> Parser:
    """The plugins that `words` name are imported first, since they can add flags."""
    import_plugins(Parser.plugins_in(words))
    parser = Parser(prog=spelling(name), usage=f"%(prog)s {usage}", description=description)
    parser.add_plugin_flag()
    return parser


class Command:
    """Runs many jobs. Add arguments to `parser`, `parse`, plan the jobs, and `carry_out`."""

    def __init__(self, name: str, usage: str, description: str, words: Sequence[str]) -> None:
        self.name, self._words = name, words
        description += " The same command again continues where it stopped."
        self.parser = new_parser(name, f"{usage} --run-dir DIR [flags]", description, words)
        self.parser.add_argument("--run-dir", metavar="DIR", help="Gets the runs and the results.")
        self.parser.add_argument("--dry-run", action="store_true", help="Only list the runs.")
        add_flags(self.parser, [RunnerSettings])

    def parse(self) -> dict[str, Any]:
        """The options that are the command's own."""
        options = self.parser.parse(self._words)
        self.plugins: list[str] = options.pop("plugin")
        self._is_dry, self._folder = options.pop("dry_run"), options.pop("run_dir")
        if not (self._folder or self._is_dry):
            raise UserError("--run-dir is needed: the folder for the runs and the results.")
        self.folder = user_path(self._folder or ".").resolve()
        self.runner = take(RunnerSettings, options)
        return options

    def carry_out(
        self,
        jobs: Sequence[Job],
        outputs: Sequence[str],
        conclude: Callable[[Mapping[Path, str]], str],
    ) -> int:
        """`conclude` is told which folders' jobs failed, and gives the closing words."""
        if self._is_dry:
            print(describe_jobs(jobs, has_folder=bool(self._folder)))
            return 0
        with claim(self.folder, self.name, outputs):
            try:
                failures = run_jobs(jobs, self.runner)
            except Stopped as stopped:
                print("Stopped. The same command continues.")
                return 128 + stopped.signal
            print(f"\n{conclude(failures)}", flush=True)
        if failures:
            print(f"\n{describe_failures(failures, len(jobs))}", file=sys.stderr)
        return 1 if failures else 0
