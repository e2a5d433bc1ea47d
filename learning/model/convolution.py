"""A CNN over the image at the start of a flat observation."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from environment import UserError
from learning.model.layers import ACTIVATIONS, HIDDEN_GAIN, orthogonal

LayerShape = tuple[int, int, int, int]
"""Channels, kernel size, stride and padding."""


def channels_first(image: Sequence[int]) -> bool:
    """Rendered pictures end in 1, 3 or 4 colours; anything else has its channels first."""
    return image[2] not in (1, 3, 4) or image[0] < image[2]


def output_shape(image: Sequence[int], layers: Sequence[LayerShape]) -> tuple[int, int, int]:
    channels, height, width = image if channels_first(image) else (image[2], *image[:2])
    for number, (outputs, kernel, stride, padding) in enumerate(layers):
        if min(height, width) + 2 * padding < kernel:
            raise UserError(
                f"--kernel-sizes: layer {number + 1} has a kernel of {kernel}, "
                f"but its input is only {height} by {width}."
            )
        height, width = ((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
        channels = outputs
    return channels, height, width


class Convolution(nn.Module):
    """The copies are the groups of one convolution. Inputs after the image pass through."""

    def __init__(
        self,
        inputs: int,
        image: Sequence[int],
        layers: Sequence[LayerShape],
        activation: str,
        copies: int,
    ) -> None:
        super().__init__()
        self._image, self._layers, self._copies = tuple(image), layers, copies
        self._activation = ACTIVATIONS[activation]
        self.output_size = math.prod(output_shape(image, layers)) + inputs - math.prod(image)
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        depth = output_shape(image, ())[0]
        for channels, kernel, _, _ in layers:
            weight = orthogonal(copies, channels, depth * kernel**2, HIDDEN_GAIN)
            self.weights.append(weight.reshape(copies, channels, depth, kernel, kernel))
            self.biases.append(torch.zeros(copies, channels))
            depth = channels

    def forward(self, x: Tensor) -> Tensor:
        size, samples = math.prod(self._image), x.shape[-2]
        image = x[..., :size].reshape(self._copies, samples, *self._image)
        if not channels_first(self._image):
            image = image.movedim(-1, 2)
        image = image.transpose(0, 1).flatten(1, 2)
        for weight, bias, layer in zip(self.weights, self.biases, self._layers, strict=True):
            image = functional.conv2d(
                image, weight.flatten(0, 1), bias.flatten(), layer[2], layer[3], 1, self._copies
            )
            image = self._activation(image)
        features = image.reshape(samples, self._copies, -1).transpose(0, 1)
        return torch.cat([features.reshape(*x.shape[:-1], -1), x[..., size:]], -1)
