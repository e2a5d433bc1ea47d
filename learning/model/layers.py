"""Layers that hold several independent copies of their weights and run them as one product.

The input is [copies, samples, size]; with one copy it can also be [samples, size].
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from learning.kernels.dense import DenseStack, is_plain
from learning.storage.batch import Batch
from learning.storage.packing import Packed, rank_in_group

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
        for_x, for_z = (
            part.clone(memory_format=torch.contiguous_format)
            for part in weight.split([inputs, latent_size], 1)
        )
        self.weight = nn.Parameter(for_x)
        self.latent_weight = nn.Parameter(for_z) if latent_size else None
        self.bias = nn.Parameter(torch.zeros(num_policies, 1, outputs))
        self._fan_in = inputs + latent_size
        self._is_narrow = 1 < outputs < NARROW and not latent_size

    def forward(self, x: Tensor, z: Tensor | None = None) -> Tensor:
        flat = x.ndim == 2
        if flat and self._is_narrow and is_plain(x) and x.shape[0] >= MANY_SAMPLES:
            # MKL can be five times slower at a product with few columns than at its transpose.
            y = torch.addmm(self.bias.view(-1, 1), self.weight.squeeze(0).T.contiguous(), x.T).T
        elif flat:
            y = torch.addmm(self.bias.squeeze(0), x, self.weight.squeeze(0))
        else:
            y = torch.baddbmm(self.bias, x, self.weight)
        if z is None or self.latent_weight is None:
            return y
        if flat:
            return y.addmm(z, self.latent_weight.squeeze(0))
        return y.baddbmm(z, self.latent_weight)

    @torch.no_grad()
    def start_like_torch(self) -> None:
        """Draw the weights and biases as `torch.nn.Linear` does."""
        bound = self._fan_in**-0.5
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
        self.activations = [*[activation] * len(hidden), *[None] * bool(outputs)]
        self._fused = None if layer_norm or not self.layers else Fused(self)

    def forward(self, x: Tensor, z: Tensor | None = None) -> Tensor:
        if self._fused and (y := self._fused(x, z)) is not None:
            return y
        for number, layer in enumerate(self.layers):
            x, z = layer(x, z), None
            if number < self._hidden:
                x = self._activation(self.norms[number](x) if self.norms else x)
        return x if z is None else torch.cat([x, z], -1)


class Fused:
    """An MLP, and any head after it, as one compiled call. It stands down if a module of the
    body or of their `owners` is replaced, or a weight changes its shape."""

    def __init__(
        self, body: MLP, head: Linear | None = None, owners: Sequence[nn.Module] = ()
    ) -> None:
        self._layers = cast(list[Linear], [*body.layers, *([head] if head else [])])
        self._skipped = [*self._layers, *([body] if head else [])]
        self._children = [each._modules for each in (body, body.layers, *owners)]
        self._first_children = [dict(each) for each in self._children]
        first = self._layers[0]
        self._shapes = [p.shape for layer in self._layers for p in (layer.weight, layer.bias)]
        self._shapes += [] if first.latent_weight is None else [first.latent_weight.shape]
        self.stack = DenseStack(
            [first.weight.shape[1], *(layer.weight.shape[2] for layer in self._layers)],
            [*body.activations, *([None] if head else [])],
            0 if first.latent_weight is None else first.latent_weight.shape[1],
        )

    def parameters_for(self, x: Tensor, z: Tensor | None) -> list[Tensor] | None:
        """None where plain torch must do it: off a CPU, or for a hook that would not fire."""
        if has_hooks(self._skipped) or self._children != self._first_children:
            return None
        found = [layer._parameters for layer in self._layers]
        parameters: list[Any] = [each.get(name) for each in found for name in ("weight", "bias")]
        if z is not None:
            parameters.append(found[0].get("latent_weight"))
        suits = self.stack.suits(x, z, parameters)
        return parameters if suits and [p.shape for p in parameters] == self._shapes else None

    def __call__(self, x: Tensor, z: Tensor | None) -> Tensor | None:
        parameters = self.parameters_for(x, z)
        return self.stack(x, z, parameters) if parameters else None


def has_hooks(modules: Iterable[nn.Module]) -> bool:
    for module in modules:
        if module._forward_hooks or module._forward_pre_hooks:
            return True
        if module._backward_hooks or module._backward_pre_hooks:
            return True
    shared = nn.modules.module
    return bool(
        shared._global_forward_hooks
        or shared._global_forward_pre_hooks
        or shared._global_backward_hooks
        or shared._global_backward_pre_hooks
    )


class Arrangement:
    """Sorts a batch's steps into a padded block for each copy of the weights, and back.

    Blocks are [copies, time × chunks, size]. Without chunks, each step is a chunk of one.
    """

    def __init__(self, batch: Batch, num_policies: int) -> None:
        self._num_policies = num_policies
        self._as_it_is = num_policies == 1 and batch.chunks is None
        if self._as_it_is:
            return
        policy_id = batch["policy_id"]
        chunks = batch.chunks or Packed(np.ones(len(batch), np.int64))
        copy = policy_id.cpu().numpy()[chunks.starts] * (num_policies > 1)
        rank = rank_in_group(copy)
        self._width, self._length = int(rank.max()) + 1, chunks.longest
        chunk = chunks.sequence
        slots = (copy[chunk] * self._length + chunks.position) * self._width + rank[chunk]
        self._slots, self._chunk_slots, self._chunk_starts = (
            torch.as_tensor(index, device=policy_id.device)
            for index in (slots, copy * self._width + rank, chunks.starts)
        )

    def pad(self, x: Tensor) -> Tensor:
        return x if self._as_it_is else self._place(x, self._slots, self._length * self._width)

    def unpad(self, blocks: Tensor) -> Tensor:
        return blocks if self._as_it_is else blocks.flatten(0, 1).index_select(0, self._slots)

    def pad_hidden_state(self, hidden_state: Tensor) -> Tensor:
        """The memory with which each chunk began."""
        if self._as_it_is:
            return hidden_state
        return self._place(hidden_state[self._chunk_starts], self._chunk_slots, self._width)

    def _place(self, x: Tensor, slots: Tensor, per_copy: int) -> Tensor:
        blocks = x.new_zeros(self._num_policies * per_copy, x.shape[-1]).index_copy(0, slots, x)
        return blocks.view(self._num_policies, per_copy, -1)
