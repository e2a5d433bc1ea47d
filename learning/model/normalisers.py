"""Running statistics. They are buffers of the policy, so no checkpoint can lack them."""

import math

import torch
from torch import Tensor, nn

from learning.kernels.acting import standardised
from learning.kernels.dense import is_plain


class RunningMoments(nn.Module):
    count: Tensor
    mean: Tensor
    variance: Tensor
    is_frozen = False

    def __init__(self, size: int, clip: float = math.inf) -> None:
        super().__init__()
        self._clip = float(clip)
        # A tiny first count keeps the variance away from zero after one sample.
        self.register_buffer("count", torch.tensor(1e-4, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))

    def update(self, samples: Tensor) -> None:
        if self.is_frozen or not len(samples):
            return
        offsets = samples - self.mean
        share = len(samples) / self.count.add_(len(samples))
        shift = offsets.mean(0) * share
        self.variance.lerp_(offsets.square_().mean(0), share).addcmul_(shift, shift, value=-1)
        self.mean.add_(shift)

    @property
    def std(self) -> Tensor:
        return (self.variance + 1e-8).sqrt_()

    def forward(self, x: Tensor) -> Tensor:
        mean = self.mean
        if is_plain(x) and mean.is_cpu and x.shape[1:] == mean.shape and not x.requires_grad:
            arrays = x.contiguous().numpy(), mean.numpy(), self.variance.numpy()
            return torch.from_numpy(standardised(*arrays, self._clip))
        return (x - self.mean.float()).div_(self.std.float()).clamp_(-self._clip, self._clip)
