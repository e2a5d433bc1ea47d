"""A CNN over each picture of a flat observation or token."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from environment import UserError
from environment.pictures import Picture
from learning.model.layers import ACTIVATIONS, HIDDEN_GAIN, orthogonal

LayerShape = tuple[int, int, int, int]
"""Channels, kernel size, stride and padding."""


def output_shape(picture: Picture, layers: Sequence[LayerShape]) -> tuple[int, int, int]:
    channels, height, width = picture.planes
    for number, (outputs, kernel, stride, padding) in enumerate(layers):
        if min(height, width) + 2 * padding < kernel:
            raise UserError(
                f"--kernel-sizes: layer {number + 1} has a kernel of {kernel}, "
                f"but its input is only {height} by {width}."
            )
        height, width = ((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
        channels = outputs
    return channels, height, width


def output_size(inputs: int, pictures: Sequence[Picture], layers: Sequence[LayerShape]) -> int:
    """Of a `Convolution`."""
    return inputs + sum(
        math.prod(output_shape(each, layers)) - math.prod(each.shape) for each in pictures
    )


class Convolution(nn.Module):
    """Replaces each picture by the features of its own layers. Other inputs pass through.

    The copies are the groups of one convolution.
    """

    def __init__(
        self,
        inputs: int,
        pictures: Sequence[Picture],
        layers: Sequence[LayerShape],
        activation: str,
        num_policies: int = 1,
    ) -> None:
        super().__init__()
        self._pictures, self._layers, self._num_policies = pictures, layers, num_policies
        self._activation = ACTIVATIONS[activation]
        self.output_size = output_size(inputs, pictures, layers)
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for picture in pictures:
            depth = picture.planes[0]
            for channels, kernel, _, _ in layers:
                weight = orthogonal(num_policies, channels, depth * kernel**2, HIDDEN_GAIN)
                self.weights.append(weight.reshape(num_policies, channels, depth, kernel, kernel))
                self.biases.append(torch.zeros(num_policies, channels))
                depth = channels

    def forward(self, x: Tensor) -> Tensor:
        """[copies, samples, inputs], or with one copy [samples, inputs]."""
        parts, done = [], 0
        for number, picture in enumerate(self._pictures):
            parts += [x[..., done : picture.start], self._features(x, number)]
            done = picture.columns.stop
        return torch.cat([*parts, x[..., done:]], -1)

    def _features(self, x: Tensor, number: int) -> Tensor:
        picture, num_policies, samples = self._pictures[number], self._num_policies, x.shape[-2]
        image = picture.as_planes(x[..., picture.columns].flatten(0, -2))
        image = image.unflatten(0, (num_policies, samples)).transpose(0, 1).flatten(1, 2)
        if picture.scale != picture.top:
            image = image * (picture.scale / picture.top)
        for at, (_, _, stride, padding) in enumerate(self._layers, number * len(self._layers)):
            weight, bias = self.weights[at].flatten(0, 1), self.biases[at].flatten()
            image = functional.conv2d(image, weight, bias, stride, padding, groups=num_policies)
            image = self._activation(image)
        features = image.flatten(1).unflatten(1, (num_policies, -1)).transpose(0, 1)
        return features if x.ndim == 3 else features[0]
