"""Two single-thread runs at once against one alone: `python -m benchmarks.parallel_runs`.

Each is a whole job of a study on Overcooked's default recipe: start, training and scoring.
"""

import itertools
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import median_seconds, print_machine
from experiments.jobs import Job, RunnerSettings, run_jobs
from learning import configure

STEPS, ROUNDS, TARGET = 288_000, 2, 1.25
_folders = itertools.count()


def study(runs: int, root: Path) -> None:
    runner, folder = RunnerSettings(jobs=runs), root / str(next(_folders))
    flags = {"num_env_steps": STEPS, "policy_cls_warmup_steps": 0, "eval_interval": STEPS}
    settings = configure("Overcooked", None, **flags).to_dict()
    jobs = [
        Job.of(f"seed{seed}", folder / str(seed), settings | {"seed": seed}, runner, ())
        for seed in range(1, runs + 1)
    ]
    if failures := run_jobs(jobs, runner):
        raise SystemExit(f"A run failed: {failures}")


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as root:
        works = {"one": partial(study, 1, Path(root)), "two": partial(study, 2, Path(root))}
        seconds = median_seconds(works, ROUNDS)
    print(
        f"one run of {STEPS:,} steps: {seconds['one']:.1f} s; two at once: {seconds['two']:.1f} s"
    )
    print(
        f"two take {seconds['two'] / seconds['one']:.2f} times as long (target: {TARGET} at most)"
    )
