"""A stack of linear layers as one autograd step, with its matrix products in oneDNN.

On a CPU `torch.mm` calls MKL, which leaves AVX-512 unused on AMD's processors, and so reaches
under half of oneDNN's float32 rate. Without AVX-512, oneDNN is the slower one. torch's public
routes to oneDNN copy their operands, and so lose most of the gain.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

MIN_SAMPLES = 256
"""With fewer, calling oneDNN costs more than it saves."""
HAS_ONEDNN = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
ONEDNN_IS_FASTER = HAS_ONEDNN and torch.backends.cpu.get_cpu_capability() == "AVX512"
_aten = torch.ops.aten
_FUSED: dict[str | None, tuple[str, list[float]]] = {
    "relu": ("relu", []),
    "tanh": ("tanh", []),
    "leaky_relu": ("leaky_relu", [0.01]),
}
_GRADIENTS: dict[str | None, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "relu": lambda grad, y, out: _aten.threshold_backward(grad, y, 0, grad_input=out),
    "tanh": lambda grad, y, out: _aten.tanh_backward(grad, y, grad_input=out),
    "elu": lambda grad, y, out: _aten.elu_backward(grad, 1, 1, 1, True, y, grad_input=out),
    "leaky_relu": lambda grad, y, out: _aten.leaky_relu_backward(
        grad, y, 0.01, True, grad_input=out
    ),
    None: lambda grad, y, out: out.copy_(grad),
}
"""The gradient before an activation, from the one after it and the activation's result."""


def suits_onednn(x: Tensor) -> bool:
    is_large = x.ndim == 2 and len(x) >= MIN_SAMPLES and x.shape[1] > 0
    return is_large and x.is_cpu and x.dtype == torch.float32 and ONEDNN_IS_FASTER


def dense_layers(
    x: Tensor,
    z: Tensor | None,
    weights: Sequence[Tensor],
    biases: Sequence[Tensor],
    activations: Sequence[str | None],
) -> Tensor:
    """Each layer is `activation(input @ weight + bias)`, and the first one's input is `[x, z]`."""
    return _DenseLayers.apply(x, z, activations, *weights, *biases)


def _product(
    a: Tensor, b: Tensor, bias: Tensor | None = None, activation: str | None = None
) -> Tensor:
    y = torch.ops.mkldnn._linear_pointwise(a, b.T, bias, *_FUSED.get(activation, ("none", [])), "")
    return functional.elu_(y) if activation == "elu" else y


def _padded(like: Tensor, width: int) -> Tensor:
    """Room for the samples of `like`, and then up to 6% more rows of zeros.

    oneDNN compiles a kernel for each shape, and minibatches of whole periods all differ in size.
    """
    block = 1 << (len(like).bit_length() - 5)
    padded = like.new_empty(-(-len(like) // block) * block, width)
    padded[len(like) :] = 0
    return padded


class _DenseLayers(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, z: Tensor | None, activations: Sequence[str | None], *rest: Tensor
    ) -> Tensor:
        weights, biases = rest[: len(activations)], rest[len(activations) :]
        values = [_padded(x, len(weights[0]))]
        torch.cat([x] if z is None else [x, z], 1, out=values[0][: len(x)])
        for layer in zip(weights, biases, activations, strict=True):
            values.append(_product(values[-1], *layer))
        ctx.save_for_backward(*weights, *values)
        ctx.activations, ctx.x_size = activations, x.shape[1]
        return values[-1][: len(x)].detach()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        count, samples, saved = len(ctx.activations), len(gradient), ctx.saved_tensors
        weights, values = saved[:count], saved[count:]
        grad = _padded(gradient, gradient.shape[1])
        _GRADIENTS[ctx.activations[-1]](gradient, values[-1][:samples], grad[:samples])
        of_weights, of_biases = [], []
        for layer in reversed(range(count)):
            inputs = values[layer]
            # The left operand is copied to transpose it, so that is the narrower one.
            is_narrower = grad.shape[1] < inputs.shape[1]
            of_weights.append(
                _product(grad.T, inputs).T if is_narrower else _product(inputs.T, grad)
            )
            of_biases.append(grad.sum(0))
            if layer:
                grad = _product(grad, weights[layer].T)
                _GRADIENTS[ctx.activations[layer - 1]](grad, inputs, grad)
        parts = weights[0][: ctx.x_size], weights[0][ctx.x_size :]
        of_inputs = [
            _product(grad, part.T)[:samples] if is_needed else None
            for part, is_needed in zip(parts, ctx.needs_input_grad, strict=False)
        ]
        return *of_inputs, None, *reversed(of_weights), *reversed(of_biases)
