"""From an encoder's output to z. Noise is passed in, so that learning can repeat acting's."""

import math
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from environment import EnvSpec, UserError
from environment.common.settings import Count, Limit, Weight
from learning.model.belief.settings import BeliefSettings
from learning.model.encoder.batched import EncoderSettings
from learning.settings import CheckedSettings, Config, ModeSettings


class LatentSettings(CheckedSettings):
    """Latent (Gaussian unless one of these says otherwise)"""

    latent_dim: Count = 64
    """The size of z."""
    deterministic_latent: bool = False
    """z is the ReLU of the encoder's output."""
    normalize_latent: bool = False
    """With --deterministic-latent, z is that output centred and scaled to a length of 1. A
    classifier otherwise inflates z until it drowns out the observation."""
    discrete_latent: bool = False
    """z is one-hot, drawn by straight-through Gumbel softmax."""
    quantize_latent: Annotated[Count, Limit(10**6)] | None = None
    """z is the nearest of this many learned codes."""
    vqvae_beta_coef: Weight = 0.25
    """Weight of the commitment loss beside the codebook loss."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training")
        if config[EncoderSettings].identity_encoder:
            self.needs("--no-identity-encoder")
        if belief := config[BeliefSettings].belief:
            self.needs(
                "--belief none", "deterministic_latent", "discrete_latent", "quantize_latent"
            )
        if belief == "plastic":
            self.needs("a --belief other than plastic", "latent_dim")
        if self.discrete_latent or self.quantize_latent:
            self.needs("dropping --discrete-latent or --quantize-latent", "deterministic_latent")
        if not self.deterministic_latent or self.latent_dim < 3:
            self.needs("--deterministic-latent, and a --latent-dim above 2", "normalize_latent")
        if self.discrete_latent and self.quantize_latent:
            raise UserError("Choose one of --discrete-latent and --quantize-latent.")
        if not self.quantize_latent:
            self.needs("--quantize-latent", "vqvae_beta_coef")


class Latent(nn.Module):
    """z is the encoder's output as it is."""

    is_random = False
    readout_gain = 1.0
    """What a linear head should multiply z by, to find entries of about unit size."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = self.input_size = size

    def draw_noise(self, count: int, device: torch.device) -> Tensor | None:
        return None

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        """With no noise, a random latent gives its most likely value."""
        return x

    def penalty(self, x: Tensor) -> Tensor | None:
        """[steps]: the regulariser, where there is one."""
        return None


class Deterministic(Latent):
    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        return x.relu()


class Normalised(Latent):
    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.readout_gain = math.sqrt(size)

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        return functional.layer_norm(x, (self.size,)) / self.readout_gain


class Gaussian(Latent):
    is_random = True

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.input_size = 2 * size

    def draw_noise(self, count: int, device: torch.device) -> Tensor:
        return torch.randn(count, self.size, device=device)

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        mean, log_variance = self._moments(x)
        return mean if noise is None else torch.addcmul(mean, (0.5 * log_variance).exp(), noise)

    def penalty(self, x: Tensor) -> Tensor:
        mean, log_variance = self._moments(x)
        return 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum(1)

    def _moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = x.chunk(2, 1)
        return mean, log_variance.clamp(-20, 10)


class Discrete(Latent):
    is_random = True

    def draw_noise(self, count: int, device: torch.device) -> Tensor:
        return -torch.rand(count, self.size, device=device).clamp_min(1e-20).log().neg().log()

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        soft = (x if noise is None else x + noise).softmax(1)
        return functional.one_hot(soft.argmax(1), self.size) + (soft - soft.detach())

    def penalty(self, x: Tensor) -> Tensor:
        log_probs = x.log_softmax(1)
        return (log_probs.exp() * log_probs).sum(1) + math.log(self.size)


class Quantised(Latent):
    def __init__(self, size: int, codes: int, commitment: float) -> None:
        super().__init__(size)
        self.codes = nn.Parameter(0.1 * torch.randn(codes, size))
        self._commitment = commitment

    def forward(self, x: Tensor, noise: Tensor | None) -> Tensor:
        return self._nearest(x).detach() + (x - x.detach())

    def penalty(self, x: Tensor) -> Tensor:
        code = self._nearest(x)
        codebook, commitment = (code - x.detach()).square(), (x - code.detach()).square()
        return (codebook + self._commitment * commitment).mean(1)

    def _nearest(self, x: Tensor) -> Tensor:
        with torch.no_grad():
            index = (self.codes.square().sum(1) - 2 * x @ self.codes.T).argmin(1)
        return self.codes.index_select(0, index)


def make_latent(settings: LatentSettings) -> Latent:
    if settings.quantize_latent:
        return Quantised(settings.latent_dim, settings.quantize_latent, settings.vqvae_beta_coef)
    if settings.discrete_latent:
        return Discrete(settings.latent_dim)
    if settings.normalize_latent:
        return Normalised(settings.latent_dim)
    return (Deterministic if settings.deterministic_latent else Gaussian)(settings.latent_dim)
