"""Adam over one flat buffer, so that a step costs a few calls however many layers there are."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

_CACHE_LINE = 16


class FlatAdam:
    """`torch.optim.Adam`'s arithmetic and `state_dict`. The parameters become views of `weights`.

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
