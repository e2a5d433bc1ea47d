"""Train an agent: `python train.py --env-name Overcooked`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import evaluation.early_import  # noqa: F401 (it must come before torch)

# isort: split
import arguments
from environment import UserError
from environment.common.errors import exit_status
from evaluation.training import conclude, validate
from learning import Run, configure
from learning.folder_lock import FolderLost
from learning.monitor.settings import MonitorSettings
from learning.plugins import plugin_words


def open_run(request: arguments.Request) -> Run:
    if request.resume is None:
        return Run.start(configure(recipe=request.recipe, **request.flags), request.run_dir)
    if request.recipe:
        raise UserError("A resumed run keeps its settings, so --recipe cannot be given.")
    return Run.resume(request.resume, request.run_dir, **request.flags)


def train(words: Sequence[str]) -> int:
    command = "rapport-train" if Path(sys.argv[0]).stem == "rapport-train" else "python train.py"
    request = arguments.parse(words, command)
    with open_run(request) as run:
        trainer, folder = run.trainer, run.folder.path
        plugins = plugin_words(run.config.to_dict(), request.plugins)
        resume = f"{command} {shlex.join(['--resume', str(folder), *plugins])}"
        print(f"Training {trainer.task.name} on {trainer.policy.device}, in {folder}", flush=True)
        for note in trainer.task.notes:
            print(note, flush=True)
        if not trainer.task.allows_copies:
            print("With one simulator there is no validation: training episodes choose best.pt.")
        try:
            run.train(validate)
        except FolderLost:
            raise
        except BaseException:
            print(f"The last checkpoint is whole. Continue from it with:\n  {resume}")
            raise
        if run.stopped_by:
            print(f"Saved at step {trainer.step:,}. Continue with:\n  {resume}")
            return 128 + run.stopped_by
        if run.is_out_of_patience:
            print(
                f"Stopped early at step {trainer.step:,}: validation has ceased to improve. "
                f"To go on:\n  {resume} --early-stop-patience none"
            )
        if run.config[MonitorSettings].eval_repeats:
            conclude(trainer.trained(), trainer.task, folder, request.plugins)
    return 0


def main(words: Sequence[str] | None = None) -> int:
    return exit_status(lambda: train(sys.argv[1:] if words is None else words))


if __name__ == "__main__":
    sys.exit(main())
