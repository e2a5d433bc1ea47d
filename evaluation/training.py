"""A whole training as the user sees it: with scores along the way, and a verdict at the end."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from environment import Task, UserError
from environment.common.errors import exits_as_errors
from environment.common.output import warn
from evaluation.export import write_json
from evaluation.invocation import command_line, spelling
from evaluation.online import online_test, progress_bar
from evaluation.settings import OnlineSettings
from evaluation.summary import summarise
from learning import Callback, Run, configure
from learning.checkpoints.trained import Trained
from learning.config.monitoring import MonitorSettings
from learning.config.plugins import plugin_words
from learning.files.folder_lock import FolderLost

VALIDATION_SEED = 2**32 - 1
"""Not the final test's, or a task with no peers would be scored on the games that chose best.pt."""


@exits_as_errors()
def start_or_resume(
    flags: Mapping[str, Any], recipe: str | None, run_dir: str | None, resume: str | None
) -> Run:
    if resume is None:
        return Run.start(configure(recipe=recipe, **flags), run_dir)
    if recipe:
        raise UserError("A resumed run keeps its settings, so --recipe cannot be given.")
    return Run.resume(resume, run_dir, **flags)


@exits_as_errors()
def train_and_score(
    run: Run, callbacks: Iterable[Callback] = (), plugins: Sequence[str] | None = None
) -> None:
    """Train until done or stopped, and say what to type next: a command with these `plugins`, or
    with None, a call in Python."""
    trainer, folder = run.trainer, run.folder.path
    resume = f"rapport.train(..., resume={str(folder)!r})"
    patience = " with early_stop_patience=None"
    if plugins is not None:
        words = ["--resume", str(folder), *plugin_words(run.config.to_dict(), plugins)]
        resume, patience = f"{spelling('train')} {shlex.join(words)}", " --early-stop-patience none"
    print(f"Training {trainer.task.name} on {trainer.policy.device}, in {folder}", flush=True)
    for note in trainer.task.notes:
        print(note, flush=True)
    if not trainer.task.allows_copies:
        print("With one simulator there is no validation: training episodes choose best.pt.")
    try:
        run.train(validate, callbacks=tuple(callbacks))
    except FolderLost:
        raise
    except BaseException:
        print(f"The last checkpoint is whole. Continue from it with:\n  {resume}")
        raise
    if run.stopped_by:
        print(f"Saved at step {trainer.step:,}. Continue with:\n  {resume}", flush=True)
        return
    if run.is_out_of_patience:
        print(
            f"Stopped early at step {trainer.step:,}: validation has ceased to improve. "
            f"To go on:\n  {resume}{patience}"
        )
    if run.config[MonitorSettings].eval_repeats:
        conclude(trainer.trained(), trainer.task, folder, plugins)


def validate(trained: Trained, task: Task) -> dict[str, float]:
    """`return`, and `success` where the game has it. Every call plays the same games."""
    settings = OnlineSettings(
        pool="train" if trained.is_best_response or trained.whole else "validation",
        repeats=trained.config[MonitorSettings].validation_repeats,
        references=False,
        latent_periods=0,
        seed=VALIDATION_SEED,
    )
    scores = online_test(trained, settings, task, intervals=False).scores
    # Where the exact value is known, the luck of the cards need not choose best.pt.
    chosen = {"return": scores.get("expected_return", scores["return"])}
    chosen |= {"success": scores["success"]} if "success" in scores else {}
    return {name: score.overall.mean for name, score in chosen.items()}


def conclude(
    trained: Trained, task: Task, folder: Path, plugins: Sequence[str] | None = ()
) -> None:
    """Play the held-out peers, print and store the scores, and write the report."""
    with progress_bar() as progress:
        result = online_test(trained, task=task, progress=progress)
    print(f"\n{summarise(result, by_peer=False)}\n", flush=True)
    write_json(result, folder / "evaluation.json")
    try:
        from evaluation.report import write_report

        write_report([folder], folder / "report.html")
        print(f"The report is {folder / 'report.html'}")
    except Exception as error:  # The run is whole without it.
        warn(f"no report was written: {error}")
    if plugins is not None:
        flags = plugin_words(trained.config.to_dict(), plugins)
        print(f"For scores by peer, and further tests:\n  {command_line('run', folder, *flags)}")
