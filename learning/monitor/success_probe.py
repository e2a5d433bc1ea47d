"""Finding out whether a game reports success, which outside games do not declare."""

from contextlib import closing

from environment import GAMES, Task, UserError
from environment.common.global_random import global_generators_kept
from learning.config import Config
from learning.model.distributions import uniform_actions

MAX_STEPS = 10_000


def require_success(config: Config, needed_by: str) -> None:
    if not may_report_success(config.task()):
        raise UserError(
            f"{needed_by}: this environment reports no success. One of your own needs "
            "`is_success` or `success` in its info, in every episode."
        )


def may_report_success(task: Task) -> bool:
    """False if it is not declared, and an episode of random play ends without it."""
    if "success" in task.spec.signals or task.name in GAMES:
        return "success" in task.spec.signals
    action = task.spec.action
    with global_generators_kept(), closing(task.make(task.pools.validation, 1)) as env:
        seen = env.observe()
        for _ in range(MAX_STEPS):
            step = env.step(uniform_actions(action, 1, seen.mask))
            if step.done.any():
                return "success" in step.signals
            seen = step.next
    return True
