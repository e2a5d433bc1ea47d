"""A run as one stage of a pipeline that can be started again."""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from environment import Task, UserError
from environment.common.global_random import global_generators_kept
from environment.common.settings import flag
from evaluation import OnlineSettings
from evaluation.contestants import RandomActor
from evaluation.plan import make_plan
from evaluation.training import conclude, validate
from learning import Config, Run
from learning.acting.network_peer import check_network_peers
from learning.acting.player import play
from learning.checkpoints.resuming import differences, read_run
from learning.checkpoints.trained import Trained, describe_pool, new_policy
from learning.checkpoints.warm_start import adopt_policy
from learning.config.configuration import CHANGEABLE_ON_RESUME
from learning.config.monitoring import MonitorSettings
from learning.settings import RunSettings

MOST_TRIAL_STEPS = 10_000


def check_inputs(config: Config) -> None:
    """Refuse now the checkpoints and the final test that a run would only later trip over."""
    task = config.task()
    check_network_peers(task)
    policy = new_policy(config, task.training_spec)
    if source := config[RunSettings].init_from:
        adopt_policy(policy, None, source)
    untrained = Trained(policy, None, describe_pool(task.pools.train), 0)
    make_plan(untrained.seated(), OnlineSettings(), task)


def may_report_success(task: Task) -> bool:
    """For a pipeline, whose plan depends on it before any run starts. False if success is not
    declared, and in an outside environment an episode of random play ends without it."""
    if "success" in task.spec.signals or not task.is_outside:
        return "success" in task.spec.signals
    with global_generators_kept(), closing(task.make(task.pools.validation, 1)) as env:
        for step in islice(play(env, RandomActor(env)), MOST_TRIAL_STEPS):
            if step.done.any():
                return "success" in step.signals
    return True


def run_stage(config: Config, folder: Path, plugins: Sequence[str]) -> int | None:
    """Train in `folder`, going on from what is there. Gives the signal that stopped it, if any."""
    with open_stage(config, folder) as run:
        run.train(validate)
        if run.stopped_by:
            print("Saved. The same command continues.")
        elif config[MonitorSettings].eval_repeats:
            conclude(run.trainer.trained(), run.trainer.task, folder, plugins)
        return run.stopped_by


def saved_settings(folder: Path) -> dict[str, Any] | None:
    """Those of the run in `folder`, if one has begun."""
    has_begun = (folder / "checkpoints" / "latest.pt").exists()
    return Trained.load(folder).config.to_dict() if has_begun else None


def open_stage(config: Config, folder: Path) -> Run:
    """A new run, or the one in `folder` if it has the same settings."""
    wanted, latest = config.to_dict(), folder / "checkpoints" / "latest.pt"
    if not latest.exists():
        return Run.start(config, folder)
    for name in differences(config, read_run(latest)):
        if name not in CHANGEABLE_ON_RESUME:
            raise UserError(
                f"{folder} was started with another {flag(name)}: choose a new --run-dir."
            )
    changes = {name: value for name, value in wanted.items() if name in CHANGEABLE_ON_RESUME}
    return Run.resume(folder, **changes)
