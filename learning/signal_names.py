"""Refusing a setting that names a signal which the environment does not report."""

from contextlib import closing

import torch

from environment import GAMES, Task, UserError
from environment.common.errors import did_you_mean
from environment.common.global_random import seeded
from environment.time_aware.settings import TimeSettings
from learning.algo.callbacks.curriculum import CurriculumSettings
from learning.algo.reward_shapers import RewardTermSettings
from learning.config import Config
from learning.model.costs import CostSettings
from learning.model.distributions import Categorical
from learning.run_settings import RunSettings
from learning.storage.rollout import RolloutSettings

MAX_STEPS = 10_000


def require_named_signals(config: Config, task: Task) -> None:
    time = config[TimeSettings]
    named = dict.fromkeys(config[RewardTermSettings].reward_terms, "--reward-terms")
    named |= dict.fromkeys(config[CostSettings].costs, "--costs")
    named |= {time.instability_signal: "--instability-signal"} if time.time_mode else {}
    known = set(task.training_spec.signals)
    is_built_in = task.name in GAMES and GAMES[task.name].__module__.startswith("environment.")
    if not (is_built_in or named.keys() <= known):
        known |= _reported(config, task, named.keys() - known)
    for name, needed_by in named.items():
        if name not in known:
            raise UserError(
                f"{needed_by}: the environment reports no {name!r}.{did_you_mean(name, known)} "
                f"It reports: {', '.join(sorted(known)) or 'nothing'}."
            )


def _reported(config: Config, task: Task, wanted: set[str]) -> set[str]:
    """The undeclared signals of a rollout of random play, for a named one must be in every rollout.

    Where random play cannot stand for the first rollout, those `wanted` count as reported.
    """
    spec, rollouts = task.training_spec, config[RolloutSettings]
    is_untrained = not (config[RunSettings].init_from or config[CurriculumSettings].curriculum)
    if not (task.allows_copies and is_untrained):
        return wanted
    rows, reported = len(spec.learning_seats) or spec.pool_size, set[str]()
    steps = rollouts.num_rows(spec) // rows * rollouts.num_steps
    with seeded(0), closing(task.make_for_training(rows, 0)) as env:
        seen, even = env.observe(), torch.zeros(rows, spec.action.width)
        for _ in range(min(steps, MAX_STEPS)):
            if spec.action.continuous:
                step = env.step(2 * torch.rand_like(even) - 1)
            else:
                step = env.step(Categorical(even, spec.action, seen.mask).sample())
            reported.update(step.signals)
            if wanted <= reported:
                break
            seen = step.next
    return reported if steps <= MAX_STEPS else reported | wanted
