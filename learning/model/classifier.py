"""A linear head that names the peer in each seat from z."""

from collections.abc import Sequence

from torch import Tensor, nn

from learning.model.layers import Linear, short_log_softmax


class Classifier(nn.Module):
    def __init__(self, latent_size: int, label_sizes: Sequence[int]) -> None:
        super().__init__()
        self.label_sizes = list(label_sizes)
        self.head = Linear(latent_size, sum(label_sizes), gain=0.1)

    def forward(self, z: Tensor) -> list[Tensor]:
        """For each seat, [samples, classes] log-probabilities."""
        logits = self.head.forward(z)
        seats = logits.split(self.label_sizes, 1) if len(self.label_sizes) > 1 else [logits]
        return [short_log_softmax(seat) for seat in seats]
