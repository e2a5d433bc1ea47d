"""Layers that hold several independent copies of their weights and run them as one product.

The input is [copies, samples, size]; with one copy it can also be [samples, size].
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from learning.model.products import dense_layers, suits_onednn

HIDDEN_GAIN = math.sqrt(2)
NARROW, MANY_SAMPLES = 24, 512
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "tanh": torch.tanh_,
    "elu": functional.elu_,
    "leaky_relu": functional.leaky_relu_,
}
"""All work in place, on a result that nothing else holds."""


def orthogonal(num_policies: int, rows: int, columns: int, gain: float) -> Tensor:
    weights = [nn.init.orthogonal_(torch.empty(rows, columns), gain) for _ in range(num_policies)]
    return torch.stack(weights)


def short_log_softmax(logits: Tensor) -> Tensor:
    """Over the few columns of [samples, options], which is several times faster along the batch."""
    return logits.T.log_softmax(0).T


class Linear(nn.Module):
    """Takes the latent apart from `x`, so that no gradient is computed for an observation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        gain: float = 1.0,
        num_policies: int = 1,
        latent_size: int = 0,
    ) -> None:
        super().__init__()
        weight = orthogonal(num_policies, inputs + latent_size, outputs, gain)
        self.weight = nn.Parameter(weight[:, :inputs].clone())
        self.latent_weight = nn.Parameter(weight[:, inputs:].clone()) if latent_size else None
        self.bias = nn.Parameter(torch.zeros(num_policies, 1, outputs))
        self._is_narrow = 1 < outputs < NARROW and not latent_size

    def forward(self, x: Tensor, z: Tensor | None = None) -> Tensor:
        flat = x.ndim == 2
        if flat and self._is_narrow and x.shape[0] >= MANY_SAMPLES:
            # MKL can be five times slower at a product with few columns than at its transpose.
            y = torch.addmm(self.bias.view(-1, 1), self.weight.squeeze(0).T.contiguous(), x.T).T
        elif flat:
            y = torch.addmm(self.bias.squeeze(0), x, self.weight.squeeze(0))
        else:
            y = torch.baddbmm(self.bias, x, self.weight)
        if z is None or self.latent_weight is None:
            return y
        if flat:
            return y.addmm_(z, self.latent_weight.squeeze(0))
        return y.baddbmm_(z, self.latent_weight)

    @property
    def joined_weight(self) -> Tensor:
        """[copies, inputs + latent size, outputs]."""
        if self.latent_weight is None:
            return self.weight
        return torch.cat([self.weight, self.latent_weight], 1)

    @torch.no_grad()
    def start_like_torch(self) -> None:
        """Draw the weights and biases as `torch.nn.Linear` does."""
        bound = self.joined_weight.shape[1] ** -0.5
        for parameter in self.parameters():
            parameter.uniform_(-bound, bound)


class LayerNorm(nn.Module):
    def __init__(self, size: int, num_policies: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(num_policies, 1, size))
        self.bias = nn.Parameter(torch.zeros(num_policies, 1, size))

    def forward(self, x: Tensor) -> Tensor:
        size = x.shape[-1:]
        if len(self.weight) == 1:
            return functional.layer_norm(x, size, self.weight.view(size), self.bias.view(size))
        return torch.addcmul(self.bias, functional.layer_norm(x, size), self.weight)


class MLP(nn.Module):
    """Hidden layers, and then a linear one if `outputs` is given."""

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        activation: str,
        outputs: int | None = None,
        num_policies: int = 1,
        latent_size: int = 0,
        layer_norm: bool = False,
        output_gain: float = 1,
    ) -> None:
        super().__init__()
        self.norms = nn.ModuleList(LayerNorm(size, num_policies) for size in hidden if layer_norm)
        sizes = [inputs, *hidden, *([outputs] if outputs else [])]
        gains = [*[HIDDEN_GAIN] * len(hidden), output_gain]
        self.layers = nn.ModuleList(
            Linear(a, b, gains[i], num_policies, 0 if i else latent_size)
            for i, (a, b) in enumerate(itertools.pairwise(sizes))
        )
        self.output_size = sizes[-1] + (0 if self.layers else latent_size)
        self._activation, self._hidden = ACTIVATIONS[activation], len(hidden)
        self._activation_names = [*[activation] * len(hidden), *[None] * bool(outputs)]

    def forward(self, x: Tensor, z: Tensor | None = None) -> Tensor:
        if suits_onednn(x) and self.layers and not (self.norms or self._has_hooks()):
            layers = cast(Iterable[Linear], self.layers)
            weights = [layer.joined_weight.squeeze(0) for layer in layers]
            biases = [layer.bias.view(-1) for layer in layers]
            return dense_layers(x, z, weights, biases, self._activation_names)
        for number, layer in enumerate(self.layers):
            x, z = layer(x, z), None
            if number < self._hidden:
                x = self._activation(self.norms[number](x) if self.norms else x)
        return x if z is None else torch.cat([x, z], -1)

    def _has_hooks(self) -> bool:
        """The fused path calls no layer, so their hooks would not fire."""
        return any(layer._forward_hooks or layer._forward_pre_hooks for layer in self.layers)
