"""What training asks of evaluation: scores along the way, and a verdict at the end."""

import sys
from collections.abc import Sequence
from pathlib import Path

from environment import Task
from evaluation.export import write_json
from evaluation.invocation import command_line
from evaluation.online import online_test, progress_bar
from evaluation.settings import OnlineSettings
from evaluation.summary import summarise
from learning.monitor.settings import MonitorSettings
from learning.plugins import plugin_words
from learning.trained import Trained

VALIDATION_SEED = 2**32 - 1
"""Not the final test's, or a task with no peers would be scored on the games that chose best.pt."""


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


def conclude(trained: Trained, task: Task, folder: Path, plugins: Sequence[str] = ()) -> None:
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
        print(f"warning: no report was written: {error}", file=sys.stderr)
    flags = plugin_words(trained.config.to_dict(), plugins)
    print(f"For scores by peer, and further tests:\n  {command_line('run', folder, *flags)}")
