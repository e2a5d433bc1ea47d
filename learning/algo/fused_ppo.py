"""PPO's two fast paths on a CPU, where torch's calls cost more than their arithmetic.

`FusedLoss` gives the loss and its gradient by compiled code. `DirectGradients` also takes that
through the networks without autograd, when nothing else learns. Both are tested against ppo.py.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from environment.common.arrays import Array
from learning.algo.optimiser import FlatAdam
from learning.kernels import ppo_loss
from learning.kernels.dense import DenseStack, addresses, is_plain
from learning.kernels.product import live_columns
from learning.metrics import MetricsLogger
from learning.model.distributions import ILLEGAL, Categorical, Gaussian
from learning.model.layers import has_hooks
from learning.model.network import Network
from learning.model.policy import LatentPolicy, PolicyOutput
from learning.storage.batch import Batch
from learning.storage.rollout import RolloutStorage

_KERNELS = {Categorical: ppo_loss.categorical, Gaussian: ppo_loss.gaussian}


class Terms(NamedTuple):
    """A minibatch's means, and the gradients of their weighted `total`."""

    policy_loss: float
    kl: float
    clip_fraction: float
    value_loss: float
    entropy: Array
    """[action parts]."""
    total: float
    of_parameters: Array
    of_value: Array

    def log(self, logger: MetricsLogger) -> None:
        logger.add("policy/clip_fraction", self.clip_fraction)
        logger.add("loss/policy", self.policy_loss)
        logger.add("loss/value", self.value_loss)
        logger.add_means("policy/entropy", self.entropy, len(self.of_value))

    def as_loss(self, out: PolicyOutput) -> Tensor:
        """[1]: the total, which autograd can take back through the policy."""
        return _KnownGradients.apply(self, out.distribution.parameters, out.value)


class FusedLoss:
    def __init__(self, policy: LatentPolicy, settings: Any, entropy_coef: float) -> None:
        self._kernel, self._settings = _KERNELS[policy.distribution_class], settings
        self._widths, self._entropy_coef = np.array(policy.spec.action.widths), float(entropy_coef)

    @staticmethod
    def suits(policy: LatentPolicy) -> bool:
        is_known = policy.distribution_class in _KERNELS and not policy.spec.action.is_mixed
        return is_known and is_plain(next(policy.parameters()))

    def of_output(self, out: PolicyOutput) -> Terms:
        parameters, value = out.distribution.parameters.detach(), out.value.detach()
        return self(out.batch, parameters.numpy(), value.numpy())

    def __call__(self, batch: Batch, parameters: Array, value: Array) -> Terms:
        """For the distribution's [steps, ...] `parameters`, and the critic's [steps] `value`."""
        settings, entropy_coef = self._settings, self._entropy_coef
        action, old_log_prob, advantage, old_value, target = (
            batch.array(name) for name in ("action", "log_prob", "advantage", "value", "return")
        )
        log_prob, entropy, gradient, of_entropy = self._kernel(
            np.ascontiguousarray(parameters), action, self._widths, entropy_coef
        )
        clip_range, weight = float(settings.clip_param), float(settings.value_loss_coef)
        policy_loss, kl, clip_fraction = ppo_loss.surrogate(
            *(log_prob, gradient, of_entropy, old_log_prob, advantage),
            *(clip_range, settings.minibatch_advantage_norm),
        )
        clip_range = math.inf if settings.disable_clipped_value_loss else clip_range
        value_loss, of_value = ppo_loss.value_error(
            np.ascontiguousarray(value), old_value, target, clip_range, weight
        )
        entropy /= len(value)
        total = policy_loss + weight * value_loss - entropy_coef * sum(entropy.tolist())
        return Terms(policy_loss, kl, clip_fraction, value_loss, entropy, total, gradient, of_value)


class _KnownGradients(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, terms: Terms, parameters: Tensor, value: Tensor) -> Tensor:
        ctx.terms = terms
        return value.new_full((1,), terms.total)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[None, Tensor, Tensor]:
        terms, factor = ctx.terms, scale.item()
        gradients = terms.of_parameters * factor, terms.of_value * factor
        return None, torch.from_numpy(gradients[0]), torch.from_numpy(gradients[1])


class _Bound:
    """A stack with its weights, and their places in Adam's buffer of gradients."""

    def __init__(self, stack: DenseStack, weights: list[Tensor], adam: FlatAdam) -> None:
        self._stack, self._addresses = stack, addresses(weights)
        self._first, self._gradients = weights[0], [adam.gradient_of(each) for each in weights]
        self._columns: Tensor | None = None

    def narrow(self, columns: Tensor) -> None:
        """From now on x holds only these columns, and meets a copy of their weights."""
        self._columns, self._stack = columns, self._stack.with_inputs(len(columns))
        self._narrow = self._first.detach().index_select(1, columns)
        self._addresses[0] = self._narrow.data_ptr()

    def forward(self, x: Tensor, z: Tensor | None) -> Array:
        if self._columns is not None:
            torch.index_select(self._first, 1, self._columns, out=self._narrow)
        self._trace = self._stack.forward(x, z, self._addresses)
        return self._trace.y[0]

    def backward(self, of_y: Array) -> None:
        of_first, *of_others = self._gradients
        own = of_first if self._columns is None else torch.zeros_like(self._narrow)
        self._stack.backward(self._trace, of_y[None], [own, *of_others])
        if self._columns is not None:
            of_first.index_add_(1, self._columns, own)


class DirectGradients:
    """Runs a plain actor and critic, and writes their gradients into Adam's buffer. It serves
    for one update, within which no weight moves in memory or is frozen."""

    def __init__(self, policy: LatentPolicy, adam: FlatAdam, networks: list[_Bound]) -> None:
        self._policy, self._adam, (self._actor, self._critic) = policy, adam, networks
        self._narrowed: dict[str, Tensor] = {}
        self._log_std = policy.log_std

    @classmethod
    def of(cls, policy: LatentPolicy, adam: FlatAdam, rollout: RolloutStorage) -> Self | None:
        """None unless the actor's and the critic's fused layers are all that learns."""
        networks = policy.actor, policy.critic
        fused = [each.fused for each in networks if type(each) is Network and each.fused]
        if len(fused) < 2 or policy.reads_history or has_hooks(policy.modules()):
            return None
        with torch.no_grad():
            example = Batch(rollout.flat(), torch.tensor([0]), pixels=rollout.pixels)
            out = policy(example, actor=False, critic=False)
        found = [
            layers.parameters_for(*inputs) or []
            for layers, inputs in zip(fused, (out.actor_inputs(), out.critic_inputs()), strict=True)
        ]
        learned = [*found[0], *found[1], *([] if policy.log_std is None else [policy.log_std])]
        is_free = all(
            p.requires_grad and not (p._backward_hooks or p._post_accumulate_grad_hooks)
            for p in learned
        )
        if not (all(found) and is_free and set(map(id, learned)) == set(map(id, adam.layout))):
            return None
        adam.adopt()
        bound = [_Bound(each.stack, own, adam) for each, own in zip(fused, found, strict=True)]
        direct = cls(policy, adam, bound)
        if policy.hidden_from_actor is None and "state" not in example:
            direct._drop_zeros(rollout.flat()["obs"])
        return direct

    def forward(self, batch: Batch) -> tuple[Array, Array]:
        """The distribution's parameters, and the value."""
        out = self._policy.forward(batch.replacing(self._narrowed), actor=False, critic=False)
        parameters = self._actor.forward(*out.actor_inputs())
        value = self._critic.forward(*out.critic_inputs())[:, 0]
        if self._log_std is not None:
            log_std = self._log_std.numpy().repeat(len(parameters), 0)
            parameters = np.concatenate([parameters, log_std], 1)
        elif "mask" in batch:
            parameters = np.where(batch.array("mask"), parameters, np.float32(ILLEGAL))
        return parameters, value

    def backward(self, terms: Terms) -> None:
        self._adam.zero_gradients()
        of_head = terms.of_parameters
        if self._log_std is not None:
            width = self._log_std.shape[1]
            self._adam.gradient_of(self._log_std).numpy()[0] = of_head[:, width:].sum(0)
            of_head = np.ascontiguousarray(of_head[:, :width])
        self._actor.backward(of_head)
        self._critic.backward(terms.of_value.reshape(-1, 1))

    def _drop_zeros(self, obs: Tensor) -> None:
        """Most columns of a grid are zero in a whole rollout, and need not even be gathered."""
        if not is_plain(obs):
            return
        columns = torch.from_numpy(live_columns(obs.contiguous().numpy()))
        if 0 < 2 * len(columns) <= obs.shape[1]:
            self._narrowed = {"obs": obs.index_select(1, columns)}
            self._actor.narrow(columns)
            self._critic.narrow(columns)
