"""Distributions over actions. Actions are [samples, parts], whatever the space."""

import math
from abc import ABC, abstractmethod
from functools import cache, cached_property
from typing import Annotated, Literal

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn import functional

from environment import EnvSpec, UserError
from environment.common.settings import Limit
from environment.spaces import ActionSpec
from learning.kernels.acting import gumbel_max
from learning.kernels.dense import is_plain
from learning.model.layers import short_log_softmax
from learning.settings import CheckedSettings, Config

# Finite, so that an illegal action's zero probability times its log is zero and not NaN.
ILLEGAL = -1e30
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class ActionSettings(CheckedSettings):
    """Continuous actions"""

    action_dist: Literal["gaussian", "state_gaussian", "beta"] = "gaussian"
    """A Gaussian whose learned std is the same in every state, one whose variance is a
    softplus of the state, or a Beta distribution between the bounds."""
    log_std_init: Annotated[float, Limit(20)] = 0.0
    """The log of the `gaussian` std at the start, with the bounds at ±1."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not spec.action.continuous:
            self.needs("continuous actions")
        if self.action_dist != "gaussian":
            self.needs("--action-dist gaussian", "log_std_init")
        bounds = (*spec.action.low, *spec.action.high)
        if self.action_dist == "beta" and not all(map(math.isfinite, bounds)):
            raise UserError("--action-dist beta needs actions with finite bounds.")


class Distribution(ABC):
    def __init__(self, parameters: Tensor, action: ActionSpec, mask: Tensor | None) -> None:
        self.parameters = parameters if mask is None else parameters.masked_fill(~mask, ILLEGAL)
        self.action = action

    @abstractmethod
    def sample(self) -> Tensor: ...

    @abstractmethod
    def mode(self) -> Tensor: ...

    @abstractmethod
    def log_prob(self, action: Tensor) -> Tensor:
        """[samples]."""

    @abstractmethod
    def entropy(self) -> Tensor:
        """[samples, parts]."""


class Categorical(Distribution):
    """One independent choice for each part of the action."""

    @cached_property
    def log_probs(self) -> Tensor:
        """[samples, action width]."""
        return self._join([short_log_softmax(part) for part in self._parts(self.parameters)])

    def sample(self) -> Tensor:
        logits = self.parameters.detach()
        uniform = torch.rand_like(logits)
        if is_plain(logits):
            arrays = logits.contiguous().numpy(), uniform.contiguous().numpy()
            return torch.from_numpy(gumbel_max(*arrays, _widths(self.action.choices)))
        return self._best(logits - uniform.clamp_min_(1e-20).log_().neg_().log_())

    def mode(self) -> Tensor:
        return self._best(self.parameters)

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_probs.gather(1, option_index(action, self.action)).sum(1)

    def entropy(self) -> Tensor:
        terms = self.log_probs.exp() * self.log_probs
        return -self._join([part.sum(1, keepdim=True) for part in self._parts(terms)])

    def _best(self, scores: Tensor) -> Tensor:
        return self._join([part.argmax(1, keepdim=True) for part in self._parts(scores)])

    def _parts(self, options: Tensor) -> tuple[Tensor, ...]:
        return (options,) if self.action.parts == 1 else options.split(self.action.choices, 1)

    @staticmethod
    def _join(parts: list[Tensor]) -> Tensor:
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1)


class Greedy(Categorical):
    """Parameters are Q-values, and the best legal action is certain."""

    @cached_property
    def log_probs(self) -> Tensor:
        return torch.full_like(self.parameters, ILLEGAL).scatter_(1, self.mode(), 0.0)

    def sample(self) -> Tensor:
        return self.mode()


class Gaussian(Distribution):
    """Parameters are the means and then the logs of the spreads. Samples are not clipped."""

    def _mean_and_log_std(self) -> tuple[Tensor, Tensor]:
        mean, log_std = self.parameters.chunk(2, 1)
        return mean, log_std

    def sample(self) -> Tensor:
        mean, log_std = self._mean_and_log_std()
        return torch.addcmul(mean, log_std.exp(), torch.randn_like(mean))

    def mode(self) -> Tensor:
        return self._mean_and_log_std()[0]

    def log_prob(self, action: Tensor) -> Tensor:
        mean, log_std = self._mean_and_log_std()
        distance = ((action - mean) / log_std.exp()).square()
        return -(torch.add(log_std, distance, alpha=0.5).sum(1) + _LOG_ROOT_TWO_PI * mean.shape[1])

    def entropy(self) -> Tensor:
        return self._mean_and_log_std()[1] + (0.5 + _LOG_ROOT_TWO_PI)


class StateGaussian(Gaussian):
    def _mean_and_log_std(self) -> tuple[Tensor, Tensor]:
        mean, raw_variance = self.parameters.chunk(2, 1)
        return mean, 0.5 * (functional.softplus(raw_variance) + 1e-6).log()


class Beta(Distribution):
    """Parameters are the logs of α and β; a draw x from (0, 1) is the action 2x - 1."""

    _MARGIN = 1e-6

    @cached_property
    def concentrations(self) -> tuple[Tensor, Tensor]:
        """α and β."""
        alpha, beta = self.parameters.clamp(-4, 8).exp().chunk(2, 1)
        return alpha, beta

    @cached_property
    def _unit(self) -> torch.distributions.Beta:
        return torch.distributions.Beta(*self.concentrations, validate_args=False)

    def sample(self) -> Tensor:
        return 2 * self._unit.sample() - 1

    def mode(self) -> Tensor:
        return 2 * self._unit.mean - 1

    def log_prob(self, action: Tensor) -> Tensor:
        inside = ((action + 1) / 2).clamp(self._MARGIN, 1 - self._MARGIN)
        return (self._unit.log_prob(inside) - math.log(2)).sum(1)

    def entropy(self) -> Tensor:
        return self._unit.entropy() + math.log(2)


class Mixed(Distribution):
    """Independent choices beside real numbers, for a Tuple or Dict action that has both.

    Parameters are [samples, 2 × width], as if every column were a number. A choice's logits are
    its columns of the first half, and its columns of the second half are not used.
    """

    def __init__(
        self, parameters: Tensor, action: ActionSpec, mask: Tensor | None, kind: type[Distribution]
    ) -> None:
        super().__init__(parameters, action, None if mask is None else mask.repeat(1, 2))
        self._is_real = torch.as_tensor(action.is_real, device=parameters.device)
        real = torch.as_tensor(action.is_real.repeat(action.widths), device=parameters.device)
        logits = self.parameters[:, : action.width][:, ~real]
        self._choices = Categorical(logits, _choices_of(action), None)
        self._numbers = kind(self.parameters[:, real.repeat(2)], action, None)

    def sample(self) -> Tensor:
        return self._in_order(self._choices.sample(), self._numbers.sample())

    def mode(self) -> Tensor:
        return self._in_order(self._choices.mode(), self._numbers.mode())

    def log_prob(self, action: Tensor) -> Tensor:
        of_choices = self._choices.log_prob(action[:, ~self._is_real].long())
        return of_choices + self._numbers.log_prob(action[:, self._is_real])

    def entropy(self) -> Tensor:
        return self._in_order(self._choices.entropy(), self._numbers.entropy())

    def _in_order(self, choices: Tensor, numbers: Tensor) -> Tensor:
        joined = numbers.new_empty(len(numbers), self.action.parts)
        joined[:, ~self._is_real], joined[:, self._is_real] = choices.to(numbers.dtype), numbers
        return joined


_widths = cache(np.array)


@cache
def _choices_of(action: ActionSpec) -> ActionSpec:
    return ActionSpec.of(spaces.MultiDiscrete([count for count in action.options if count]))


CONTINUOUS: dict[str, type[Distribution]] = {
    "gaussian": Gaussian,
    "state_gaussian": StateGaussian,
    "beta": Beta,
}


def make(
    kind: type[Distribution], parameters: Tensor, action: ActionSpec, mask: Tensor | None
) -> Distribution:
    """In a mixed action, `kind` is the distribution of its real numbers."""
    if action.is_mixed:
        return Mixed(parameters, action, mask, kind)
    return kind(parameters, action, mask)


def uniform_actions(action: ActionSpec, rows: int, mask: Tensor | None) -> Tensor:
    """[rows, parts] on the CPU: any legal choices, and numbers within ±1."""
    if not action.has_choices:
        return 2 * torch.rand(rows, action.parts) - 1
    flat = torch.zeros(rows, action.width * (1 + action.continuous))
    return make(Beta if action.continuous else Categorical, flat, action, mask).sample()


def gaussian_kl(
    mean: Tensor, log_variance: Tensor, prior_mean: Tensor, prior_log_variance: Tensor
) -> Tensor:
    """[samples]: the KL of diagonal Gaussians from their priors, each [samples, size]."""
    log_ratio = log_variance - prior_log_variance
    distance = (mean - prior_mean).square() / prior_log_variance.exp()
    return 0.5 * (distance + log_ratio.exp() - log_ratio - 1).sum(1)


def option_index(action: Tensor, spec: ActionSpec) -> Tensor:
    """Where each discrete choice lies in a vector of the action's width."""
    if spec.parts == 1:
        return action
    return action + action.new_tensor((0, *spec.widths[:-1])).cumsum(0)


def encode_action(action: Tensor, spec: ActionSpec) -> Tensor:
    """Choices as one-hot blocks, and real numbers as they are."""
    if not spec.has_choices:
        return action
    encoded = torch.zeros(len(action), spec.width, device=action.device)
    if spec.is_mixed:
        is_real = torch.as_tensor(spec.is_real, device=action.device)
        columns = option_index(action.masked_fill(is_real, 0).long(), spec)
        return encoded.scatter_(1, columns, action.masked_fill(~is_real, 1))
    return encoded.scatter_(1, option_index(action, spec), 1.0)
