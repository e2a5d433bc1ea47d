"""Finding out whether a game reports success, which outside games do not declare."""

from contextlib import closing

import torch

from environment import GAMES, Task, UserError
from environment.common.global_random import global_generators_kept
from learning.config import Config
from learning.model.distributions import Categorical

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
        seen, even = env.observe(), torch.zeros(1, action.width)
        for _ in range(MAX_STEPS):
            if action.continuous:
                step = env.step(2 * torch.rand_like(even) - 1)
            else:
                step = env.step(Categorical(even, action, seen.mask).sample())
            if step.done.any():
                return "success" in step.signals
            seen = step.next
    return True
