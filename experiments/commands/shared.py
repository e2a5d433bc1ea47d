"""What the commands that run many jobs have in common."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from environment import Settings, UserError
from environment.common.flags import Parser, add_flags
from experiments.comparison import aligned
from experiments.jobs import Job, RunnerSettings, Stopped, claim, run_jobs
from experiments.jobs.job import LOG
from learning import import_plugins

Group = TypeVar("Group", bound=Settings)


class Command:
    """Add arguments to `parser`, `parse`, plan the jobs, and `carry_out`."""

    def __init__(self, name: str, usage: str, description: str, words: Sequence[str]) -> None:
        self.name, self._words, self.plugins = name, words, Parser.plugins_in(words)
        import_plugins(self.plugins)
        self.parser = Parser(
            prog=f"python -m experiments {name}",
            usage=f"%(prog)s {usage} --run-dir DIR [flags]",
            description=f"{description} The same command again continues where it stopped.",
        )
        self.parser.add_argument("--run-dir", metavar="DIR", help="Gets the runs and the results.")
        self.parser.add_argument("--dry-run", action="store_true", help="Only list the runs.")
        self.parser.add_plugin_flag()
        add_flags(self.parser, [RunnerSettings])

    def parse(self) -> dict[str, Any]:
        """The options that are the command's own."""
        options = self.parser.parse(self._words)
        del options["plugin"]
        self._is_dry, self._folder = options.pop("dry_run"), options.pop("run_dir")
        if not (self._folder or self._is_dry):
            raise UserError("--run-dir is needed: the folder for the runs and the results.")
        self.folder = Path(self._folder or ".").expanduser().resolve()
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
            for job in jobs if self._folder else ():
                job.check_folder()
            print(aligned([[job.name, self._state(job)] for job in jobs]))
            return 0
        with claim(self.folder, self.name, outputs):
            try:
                failures = run_jobs(jobs, self.runner)
            except Stopped as stopped:
                print("Stopped. The same command continues.")
                return 128 + stopped.signal
            print(f"\n{conclude(failures)}", flush=True)
        if failures:
            print(
                f"\n{len(failures)} of {len(jobs)} runs failed. The same command tries them again.",
                *(f"  {folder / LOG}: {failure}" for folder, failure in failures.items()),
                sep="\n",
                file=sys.stderr,
            )
        return 1 if failures else 0

    def _state(self, job: Job) -> str:
        if self._folder and job.is_finished:
            return "finished"
        if "agent" in job.settings:
            return "to score"
        done = job.share_done() if self._folder else 0
        return f"{job.settings['num_env_steps']:,} steps" + f", {done:.0%} done" * (done > 0)


def take(group: type[Group], options: dict[str, Any]) -> Group:
    return group.read({name: options.pop(name) for name in group.model_fields if name in options})
