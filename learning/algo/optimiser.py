"""Adam with its schedule, gradient clipping and PCGrad: the one way that weights change."""

import copy
import itertools
from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from environment import EnvSpec
from environment.common.settings import Count, Limit, Positive, Threshold
from learning.algo.schedules import ramp
from learning.model.network import NetworkSettings
from learning.settings import CheckedSettings, Config, ModeSettings, RunSettings

LearningRate = Annotated[Positive, Limit(1000)]
_CACHE_LINE = 16
Snapshot = tuple[Tensor, dict[str, Any]]


class OptimiserSettings(CheckedSettings):
    """Optimiser"""

    lr: LearningRate = 3e-4
    """Adam's learning rate."""
    critic_lr: LearningRate | None = None
    """The critic's own rate, if it differs."""
    use_linear_lr_decay: bool = False
    """The rates fall linearly to zero."""
    lr_decay_steps: Count | None = None
    """The steps that this takes; by default the whole run, whose length a resume can change."""
    eps: Positive = 1e-5
    """Adam's epsilon."""
    max_grad_norm: Threshold = 0.5
    """Gradients are scaled down to this norm."""
    clip_each_network: bool = False
    """That norm holds for each critic apart, and for all else together."""
    pcgrad: bool = False
    """Take a gradient for each opponent, and project away their conflicts."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not self.use_linear_lr_decay:
            self.needs("--use-linear-lr-decay", "lr_decay_steps")
        if self.lr_decay_steps and config[RunSettings].num_env_steps > self.lr_decay_steps:
            self.needs("a --num-env-steps within it (the rate would end at 0)", "lr_decay_steps")
        if config[NetworkSettings].share_actor_critic:
            self.needs("--no-share-actor-critic", "critic_lr", "clip_each_network")
        if config[ModeSettings].individual or spec.pool_size == 1:
            self.needs("one policy for several opponents", "pcgrad")


class Optimiser:
    """Takes a loss to a step: backward, PCGrad if asked for, clipping, and then `FlatAdam`."""

    def __init__(
        self,
        settings: OptimiserSettings,
        parameters: Sequence[nn.Parameter],
        critics: Sequence[Sequence[nn.Parameter]] = (),
        independent_policies: int = 1,
    ) -> None:
        """With `independent_policies`, every parameter's first axis is clipped copy by copy."""
        self.settings, self._num_policies = settings, independent_policies
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        owner = {id(p): number for number, critic in enumerate(critics, 1) for p in critic}
        networks = [
            [p for p in self._parameters if owner.get(id(p), 0) == number]
            for number in range(1 + len(critics))
        ]
        self._layout = [parameter for network in networks for parameter in network]
        apart = owner if settings.critic_lr else {}
        groups = [
            {"params": [p for p in self._parameters if (id(p) in apart) == is_critic], "base": rate}
            for is_critic, rate in ((False, settings.lr), (True, settings.critic_lr))
            if rate
        ]
        self.adam = FlatAdam(groups, self._layout, settings.eps)
        views = iter(self.adam.gradient_views)
        self._clipped_together = [
            (self.adam.gradients[self.adam.span(part)], [next(views) for _ in part])
            for part in (networks if settings.clip_each_network else [self._layout])
            if part
        ]
        self.scale_rates(1)

    @property
    def rate(self) -> float:
        return float(self.adam.param_groups[0]["lr"])

    def scale_rates(self, factor: float) -> None:
        """Set every rate to this multiple of its starting value."""
        for group in self.adam.param_groups:
            group["lr"] = group["base"] * factor

    def follow_schedule(self, step: int, total_steps: int) -> None:
        if self.settings.use_linear_lr_decay:
            self.scale_rates(ramp(step, self.settings.lr_decay_steps or total_steps, 1, 0))

    def step(self, losses: Tensor) -> Tensor:
        """One step on `losses`, which has one entry or one for each opponent. Gives the norm."""
        for parameter in self._parameters:
            parameter.grad = None
        if self.settings.pcgrad and len(losses) > 1:
            self._backward_without_conflicts(losses)
        else:
            losses.sum().backward()
        self.adam.gather_gradients()
        return self.follow_gradients()

    def follow_gradients(self) -> Tensor:
        """Clip the gradients in Adam's buffer, and step. Gives the norm."""
        norms = [self._clip(*part) for part in self._clipped_together]
        self.adam.step()
        return norms[0] if len(norms) == 1 else torch.stack(norms).norm(dim=0)

    def snapshot(self) -> Snapshot:
        self.adam.adopt()
        return self.adam.weights.clone(), copy.deepcopy(self.state_dict())

    def restore(self, snapshot: Snapshot) -> None:
        weights, state = snapshot
        self.adam.adopt()
        self.adam.weights.copy_(weights)
        self.load_state_dict(state)

    def state_dict(self) -> dict[str, Any]:
        return self.adam.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state)

    def _clip(self, flat: Tensor, gradients: list[Tensor]) -> Tensor:
        """Scale these gradients down, which are views of `flat`. Gives each policy's norm."""
        limit, count = self.settings.max_grad_norm, self._num_policies
        if count == 1:
            norm = torch.dot(flat, flat).sqrt_()
            if not flat.is_cpu:  # A GPU would have to finish before its norm could be read.
                flat.mul_((limit / (norm + 1e-6)).clamp_max_(1))
            elif (scale := limit / (norm.item() + 1e-6)) < 1:
                flat.mul_(scale)
            return norm
        by_policy = [gradient.view(count, -1) for gradient in gradients]
        norm = torch.linalg.vector_norm(torch.cat(by_policy, 1), dim=1)
        scales = (limit / (norm[:, None] + 1e-6)).clamp_max(1)
        for gradient in by_policy:
            gradient.mul_(scales)
        return norm

    def _backward_without_conflicts(self, losses: Tensor) -> None:
        free = [parameter for parameter in self._parameters if parameter.requires_grad]
        each = [
            torch.autograd.grad(loss, free, retain_graph=True, allow_unused=True) for loss in losses
        ]
        used = [p for p, gradient in zip(free, each[0], strict=True) if gradient is not None]
        flat = torch.stack([torch.cat([g.flatten() for g in row if g is not None]) for row in each])
        combined = project_conflicts(flat).mean(0).split([p.numel() for p in used])
        for parameter, gradient in zip(used, combined, strict=True):
            parameter.grad = gradient.view_as(parameter)


def project_conflicts(gradients: Tensor) -> Tensor:
    """PCGrad: each row loses its component along every other row that it opposes."""
    count = len(gradients)
    overlaps = gradients @ gradients.T
    lengths = overlaps.diagonal().clamp_min(1e-30)
    # Each result is a mixture of the originals, so only the weights need to be followed.
    weights, own = torch.eye(count, device=gradients.device), torch.arange(count)
    for other in torch.rand(count, count).argsort(0):
        conflict = (weights * overlaps[other]).sum(1).clamp_max(0) * (other != own).to(weights)
        weights[own, other] -= conflict / lengths[other]
    return weights @ gradients


class FlatAdam:
    """`torch.optim.Adam`'s arithmetic and `state_dict` over one flat buffer, so that a step costs
    a few calls however many layers there are. The parameters become views of `weights`.

    Each of `param_groups` has `params` and a rate `lr`, and may have `betas`, `eps` and
    `weight_decay`. Parameters lie in the buffer in the order of `layout`.
    """

    def __init__(
        self, param_groups: list[dict[str, Any]], layout: Sequence[nn.Parameter], eps: float
    ) -> None:
        usual = {"betas": (0.9, 0.999), "eps": eps, "weight_decay": 0.0}
        self.param_groups: list[dict[str, Any]] = [usual | group for group in param_groups]
        self.layout = layout
        sizes = [-(-p.numel() // _CACHE_LINE) * _CACHE_LINE for p in layout]
        self._starts = [0, *itertools.accumulate(sizes)]
        self._index = {id(p): index for index, p in enumerate(layout)}
        self.weights, self.gradients, self._means, self._squares = (
            layout[0].new_zeros(self._starts[-1]) for _ in range(4)
        )
        self._homes, self.gradient_views = self._views(self.weights), self._views(self.gradients)
        self.adopt()
        self._group = [0] * len(layout)
        for number, group in enumerate(param_groups):
            for parameter in group["params"]:
                self._group[self._index[id(parameter)]] = number
        self._steps, self._has_gradient = [0] * len(layout), [False] * len(layout)

    def adopt(self) -> None:
        """Bring home the parameters that lie elsewhere, as in another optimiser's buffer."""
        for parameter, home in zip(self.layout, self._homes, strict=True):
            if parameter.data_ptr() != home.data_ptr():
                parameter.data = home.copy_(parameter.data)

    def span(self, parameters: Sequence[nn.Parameter]) -> slice:
        """Where these neighbours in the layout lie in the buffers."""
        first = self._index[id(parameters[0])]
        return slice(self._starts[first], self._starts[first + len(parameters)])

    def gradient_of(self, parameter: Tensor) -> Tensor:
        """Its part of `gradients`."""
        return self.gradient_views[self._index[id(parameter)]]

    def zero_gradients(self) -> None:
        """For a caller that then adds every parameter's gradient to the buffer itself."""
        self.gradients.zero_()
        self._has_gradient = [True] * len(self.layout)
        self._lend_gradients()

    def gather_gradients(self) -> None:
        """Fill `gradients`, with zeros for a parameter that has none."""
        found = [parameter.grad for parameter in self.layout]
        self._has_gradient = [gradient is not None for gradient in found]
        if not all(self._has_gradient):
            self.gradients.zero_()
        if views := list(itertools.compress(self.gradient_views, self._has_gradient)):
            torch._foreach_copy_(views, [gradient for gradient in found if gradient is not None])
        self._lend_gradients()

    def step(self) -> None:
        """Follow `gradients`. As in torch, a parameter that had none is left as it is."""
        self.adopt()
        self._steps = [n + has for n, has in zip(self._steps, self._has_gradient, strict=True)]
        first, buffers = 0, (self.weights, self.gradients, self._means, self._squares)
        kinds = zip(self._has_gradient, self._steps, self._group, strict=True)
        for (has_gradient, step, group), alike in itertools.groupby(kinds):
            start, first = self._starts[first], first + len(list(alike))
            if not has_gradient:
                continue
            stop, options = self._starts[first], self.param_groups[group]
            is_all = stop - start == self._starts[-1]
            weights, gradients, means, squares = (
                [each if is_all else each[start:stop]] for each in buffers
            )
            torch._fused_adam_(
                *(weights, gradients, means, squares, [], [self.weights.new_full((), step)]),
                lr=options["lr"],
                beta1=options["betas"][0],
                beta2=options["betas"][1],
                weight_decay=options["weight_decay"],
                eps=options["eps"],
                amsgrad=False,
                maximize=False,
            )

    def state_dict(self) -> dict[str, Any]:
        means, squares = self._views(self._means), self._views(self._squares)
        state = {
            number: {
                "step": torch.tensor(float(self._steps[index])),
                "exp_avg": means[index],
                "exp_avg_sq": squares[index],
            }
            for number, index in enumerate(self._saved_order())
            if self._steps[index]
        }
        numbers = itertools.count()
        groups = [
            group | {"params": [next(numbers) for _ in group["params"]]}
            for group in self.param_groups
        ]
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for group, saved in zip(self.param_groups, state["param_groups"], strict=True):
            if len(group["params"]) != len(saved["params"]):
                raise ValueError("The optimiser's state is for other parameters than these.")
            group |= {name: saved[name] for name in group if name != "params"}
        means, squares = self._views(self._means), self._views(self._squares)
        for number, index in enumerate(self._saved_order()):
            saved = state["state"].get(number, {"step": 0, "exp_avg": 0, "exp_avg_sq": 0})
            self._steps[index] = int(saved["step"])
            means[index][...], squares[index][...] = saved["exp_avg"], saved["exp_avg_sq"]

    def _lend_gradients(self) -> None:
        """Each `grad` becomes a view of the buffer, and so shows what clipping does to that."""
        pairs = zip(self.layout, self.gradient_views, strict=True)
        for parameter, view in itertools.compress(pairs, self._has_gradient):
            if parameter.grad is not view:
                parameter.grad = view

    def _saved_order(self) -> list[int]:
        return [self._index[id(p)] for group in self.param_groups for p in group["params"]]

    def _views(self, buffer: Tensor) -> list[Tensor]:
        return [
            buffer[start : start + parameter.numel()].view(parameter.shape)
            for start, parameter in zip(self._starts, self.layout, strict=False)
        ]
