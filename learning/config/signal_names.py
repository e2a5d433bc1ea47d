"""Refusing a setting that needs a signal which the environment does not report.

What a game declares is checked at once. Other signals only show in play: a named one is missed by
whatever reads it from the first rollout, and success when the first episode ends.
"""

from environment import Task, UserError
from environment.common.errors import MissingSignal, did_you_mean
from environment.time_aware.settings import TimeSettings
from learning.algo.callbacks.curriculum import CurriculumSettings
from learning.algo.callbacks.milestones import MilestoneSettings
from learning.algo.makers.settings import MakerSettings
from learning.algo.reward_shapers import RewardTermSettings
from learning.config.monitoring import MonitorSettings
from learning.metrics import MetricsLogger
from learning.model.costs import CostSettings
from learning.settings import Config


def require_declared_signals(config: Config, task: Task) -> None:
    """A built-in game declares all its signals, and a plug-in's game at least `success`."""
    if task.is_outside:
        return
    declared, time = task.training_spec.signals, config[TimeSettings]
    named = dict.fromkeys(config[RewardTermSettings].reward_terms, "--reward-terms")
    named |= dict.fromkeys(config[CostSettings].costs, "--costs")
    named |= dict.fromkeys(config[MakerSettings].event_choices(config), "--events")
    named |= {time.instability_signal: "--instability-signal"} if time.time_mode else {}
    for name, needed_by in named.items():
        if name not in declared and task.game_class.__module__.startswith("environment."):
            raise MissingSignal(
                f"{needed_by}: the environment reports no {name!r}.{did_you_mean(name, declared)} "
                f"It reports: {', '.join(sorted(declared)) or 'nothing'}."
            )
    if "success" not in declared:
        _refuse_uses_of_success(config)


def check_first_episodes(config: Config, logger: MetricsLogger) -> bool:
    """Whether an episode of the policy, or of a teacher, has been logged. If so, it must have
    come with a success where settings need one."""
    logged = logger.state_dict()["totals"].keys()
    if logged.isdisjoint({"train/length", "teacher/length"}):
        return False
    if logged.isdisjoint({"train/success", "teacher/success"}):
        _refuse_uses_of_success(config)
    return True


def no_success(needed_by: str) -> UserError:
    return MissingSignal(
        f"{needed_by}: this environment reports no success. One of your own needs "
        "`is_success` or `success` in its info, in every episode."
    )


def _refuse_uses_of_success(config: Config) -> None:
    if config[CurriculumSettings].curriculum:
        raise no_success("--curriculum")
    if config[MilestoneSettings].save_partial_ckpt:
        raise no_success("--save-partial-ckpt")
    if config[MonitorSettings].best_metric == "success":
        raise no_success("--best-metric success")
