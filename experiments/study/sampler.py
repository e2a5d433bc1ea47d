"""Optuna's choice of the next trial. Its study is rebuilt from plain data for every proposal, so
nothing of Optuna's is stored, and a resumed search proposes what an unbroken one would."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from environment.common.arrays import child_seed
from experiments.study.space import Range, Space

Params = dict[str, float]
"""A point of a space: a number for each range, and an index for each list of choices."""

_MODEL_DRAWS, _ALL_DRAWS = 5, 500


def propose(
    space: Space,
    best_first: Sequence[Params],
    pending: Sequence[Params],
    seed: int,
    fixed: Mapping[str, float] | None = None,
) -> Params:
    """A point that is new, if one can be found. It is random until some trials are ranked, and
    then TPE's, which reads only their order. Settings in `fixed` are not drawn."""
    distributions = {name: _distribution(each) for name, each in space.items()}
    with _quietly():
        study = optuna.create_study(direction="minimize")
        for rank, params in enumerate(best_first):
            study.add_trial(create_trial(params=params, distributions=distributions, value=rank))
        for params in pending:
            study.add_trial(
                create_trial(params=params, distributions=distributions, state=TrialState.RUNNING)
            )
        for draw in range(_ALL_DRAWS):
            study.sampler = _sampler(child_seed(seed, draw) % 2**32, draw < _MODEL_DRAWS)
            trial = study.ask(distributions)
            study.tell(trial, state=TrialState.FAIL)  # Which the next draw ignores.
            params = {
                name: each.rounded(trial.params[name])
                if isinstance(each, Range)
                else trial.params[name]
                for name, each in space.items()
            } | dict(fixed or {})
            if params not in (*best_first, *pending):
                break
    return params


def _sampler(seed: int, uses_model: bool) -> BaseSampler:
    # The constant liar keeps the trials of one round apart.
    if uses_model:
        return TPESampler(seed=seed, n_startup_trials=2, multivariate=True, constant_liar=True)
    return RandomSampler(seed)


def _distribution(values: Range | list[object]) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(range(len(values)))
    if values.is_whole:
        return IntDistribution(int(values.low), int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


@contextmanager
def _quietly() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(before)
