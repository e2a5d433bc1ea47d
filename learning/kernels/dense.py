"""A stack of linear layers as one compiled call, with or without autograd.

A layer is `activation(input @ weight + bias)`, and the first also adds `z @ latent_weight`. Every
weight has a first axis of independent policies. The loops themselves are in tiles.py.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional

from environment.common.arrays import Array
from learning.kernels import tiles
from learning.kernels.product import IS_AVAILABLE
from learning.kernels.threads import in_parallel
from learning.kernels.tiles import CODES, TILE

LARGEST_WEIGHT = 2**18 - 1
"""A larger matrix does not fit in the cache, and is left to torch."""
PRODUCTS_FOR_A_THREAD = 10_000_000
"""Fewer multiplications are over before another thread has woken."""
_NOTHING = np.zeros((0, 0, 0), np.float32)


class Trace(NamedTuple):
    """What a forward pass leaves for the backward one. All but `hidden` are [policies, samples,
    size], and `parameters` are addresses."""

    x: Array
    z: Array
    y: Array
    hidden: Array
    parameters: Array


class DenseStack:
    """The shape of a stack: `sizes` of its input and of each layer's output.

    Its `parameters` are each layer's weight and bias in turn, and then any latent weight.
    """

    def __init__(
        self, sizes: Sequence[int], activations: Sequence[str | None], latent_size: int
    ) -> None:
        self._sizes, self._names = np.array(sizes), activations
        self._activations = np.array([CODES[name] for name in activations])
        self._inputs, self._outputs = (sizes[0], latent_size), sizes[-1]
        self._hidden_size, self._widest = sum(sizes[1:-1]), max(sizes[1:])
        counts = [*(self._sizes[:-1] * self._sizes[1:]).tolist(), latent_size * sizes[1]]
        self._products = sum(counts)
        self._fits = IS_AVAILABLE and max(counts) <= LARGEST_WEIGHT
        self.ends_in_activation = activations[-1] is not None

    def with_inputs(self, count: int) -> "DenseStack":
        return DenseStack([count, *self._sizes[1:].tolist()], self._names, self._inputs[1])

    def suits(self, x: Tensor, z: Tensor | None, parameters: Sequence[Tensor]) -> bool:
        """Compiled code checks nothing, so all else is left to torch, with its error messages."""
        if not self._fits or (x.shape[-1], 0 if z is None else z.shape[-1]) != self._inputs:
            return False
        if z is not None and not (_is_readable(z) and z.shape[:-1] == x.shape[:-1]):
            return False
        if not (is_plain(x) and all(_is_readable(p) and p.is_contiguous() for p in parameters)):
            return False
        policies = parameters[0].shape[0]
        return x.shape[0] == policies if x.ndim == 3 else (x.ndim, policies) == (2, 1)

    def __call__(self, x: Tensor, z: Tensor | None, parameters: Sequence[Tensor]) -> Tensor:
        """`x` is [policies, samples, inputs] or, for one policy, [samples, inputs]."""
        if torch.is_grad_enabled():
            return _DenseLayers.apply(self, x, z, *parameters)
        y = self.forward(x, z, addresses(parameters), keeps=False).y
        return torch.from_numpy(y if x.ndim == 3 else y[0])

    def forward(self, x: Tensor, z: Tensor | None, parameters: Array, keeps: bool = True) -> Trace:
        """With `keeps`, the trace has the hidden values of every tile."""
        inputs, latents = _blocks(x), _blocks(z)
        (policies, samples, _), shares = inputs.shape, self._shares(inputs)
        hidden = _room(policies * -(-samples // TILE) if keeps else shares, self._hidden_size)
        y = np.empty((policies, samples, self._outputs), np.float32)
        layers = self._sizes, self._activations, parameters
        in_parallel(tiles.forward, shares, layers, inputs, latents, hidden, y, keeps)
        return Trace(inputs, latents, y, hidden, parameters)

    def backward(
        self,
        trace: Trace,
        of_y: Array,
        gradients: Sequence[Tensor],
        of_x: Array = _NOTHING,
        of_z: Array = _NOTHING,
    ) -> None:
        """Add to the parameters' `gradients`, and to those of x and z if they are given."""
        shares = self._shares(trace.x)
        others = [[torch.zeros_like(each) for each in gradients] for _ in range(1, shares)]
        in_parallel(
            tiles.backward,
            shares,
            (self._sizes, self._activations, trace.parameters),
            (trace.x, trace.z, trace.y),
            trace.hidden,
            (of_x, of_z, of_y),
            np.array([[each.data_ptr() for each in sums] for sums in (gradients, *others)]),
            _room(2 * shares, self._widest),
        )
        for sums in others:
            torch._foreach_add_(list(gradients), sums)

    def by_torch(self, x: Tensor, z: Tensor | None, *parameters: Tensor) -> Tensor:
        """The same result from plain torch calls, whose gradient has a gradient too."""
        y = x
        for layer, name in enumerate(self._names):
            y = y @ parameters[2 * layer] + parameters[2 * layer + 1]
            if layer == 0 and z is not None:
                y = y + z @ parameters[-1]
            y = getattr(functional, name)(y) if name else y
        return y if x.ndim == 3 else y[0]

    def _shares(self, x: Array) -> int:
        most = x.shape[0] * x.shape[1] * self._products // PRODUCTS_FOR_A_THREAD
        return min(most, torch.get_num_threads()) if most > 1 else 1


class _DenseLayers(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, stack: DenseStack, x: Tensor, z: Tensor | None, *parameters: Tensor
    ) -> Tensor:
        ctx.stack, ctx.trace = stack, stack.forward(x, z, addresses(parameters))
        y = torch.from_numpy(ctx.trace.y if x.ndim == 3 else ctx.trace.y[0])
        # Saved so that torch objects if they change. A result with no activation may, as in torch.
        ctx.save_for_backward(x, z, y if stack.ends_in_activation else None, *parameters)
        return y

    @staticmethod
    def backward(ctx: Any, of_y: Tensor) -> tuple[Tensor | None, ...]:
        x, z, _, *parameters = ctx.saved_tensors
        if needs_torch(of_y):
            inputs, needed = [x, z, *parameters], ctx.needs_input_grad[1:]
            return None, *gradients_by_torch(ctx.stack.by_torch, inputs, needed, of_y)
        of_inputs = [
            each.new_zeros(each.shape) if is_needed else None
            for each, is_needed in zip((x, z), ctx.needs_input_grad[1:], strict=False)
        ]
        gradients = [torch.zeros_like(each) for each in parameters]
        trace = ctx.trace._replace(parameters=addresses(parameters))
        ctx.stack.backward(trace, _blocks(of_y), gradients, *map(_blocks, of_inputs))
        return None, *of_inputs, *gradients


def needs_torch(of_y: Tensor) -> bool:
    """For `create_graph=True`, as in a gradient penalty, and for a batch of gradients."""
    is_batched = torch._C._functorch.is_legacy_batchedtensor(of_y)
    return torch.is_grad_enabled() or is_batched or not is_plain(of_y)


def gradients_by_torch(
    function: Callable[..., Tensor], inputs: Sequence[Any], needed: Sequence[bool], of_y: Tensor
) -> list[Tensor | None]:
    with torch.enable_grad():
        # Views, so that a tied weight's gradient is counted once for each use.
        views: list[Any] = [None if each is None else each.view_as(each) for each in inputs]
        y = function(*views)
    sources = list(compress(views, needed))
    found = iter(torch.autograd.grad(y, sources, of_y, create_graph=torch.is_grad_enabled()))
    return [next(found) if is_needed else None for is_needed in needed]


def is_plain(tensor: Tensor) -> bool:
    """Whether compiled code can read it, and no trace, transform or autocast would miss that."""
    return _is_readable(tensor) and not (
        torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or forward_ad._current_level >= 0
        or torch.is_autocast_enabled("cpu")
    )


def _is_readable(tensor: Tensor) -> bool:
    is_ordinary = type(tensor) is Tensor or type(tensor) is torch.nn.Parameter
    return is_ordinary and tensor.is_cpu and tensor.dtype is torch.float32


def addresses(tensors: Sequence[Tensor]) -> Array:
    """A list of arrays would cost more to pass than a small stack takes to run."""
    return np.array([each.data_ptr() for each in tensors])


def _blocks(tensor: Tensor | None) -> Array:
    if tensor is None:
        return _NOTHING
    array = tensor.contiguous().numpy()
    return array if array.ndim == 3 else array[None]


def _room(tiles: int, width: int) -> Array:
    """With a spare cache line for each tile, so that it can start on one."""
    return np.empty((tiles, TILE * width + 16), np.float32)
