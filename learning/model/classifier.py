"""A linear head that names the peer in each seat from z."""

from collections.abc import Sequence

from torch import Tensor, nn

from learning.model.layers import Linear, short_log_softmax
from learning.model.policy import LatentPolicy


class Classifier(nn.Module):
    def __init__(self, latent_size: int, label_sizes: Sequence[int], gain: float = 1.0) -> None:
        super().__init__()
        self.label_sizes, self._gain = list(label_sizes), gain
        self.head = Linear(latent_size, sum(label_sizes), gain=0.1)

    @classmethod
    def for_policy(cls, policy: LatentPolicy) -> "Classifier":
        assert policy.latent
        return cls(policy.latent_size, policy.spec.label_sizes, policy.latent.readout_gain)

    def forward(self, z: Tensor) -> list[Tensor]:
        """For each seat, [samples, classes] log-probabilities."""
        logits = self.head(z if self._gain == 1 else z * self._gain)
        seats = logits.split(self.label_sizes, 1) if len(self.label_sizes) > 1 else [logits]
        return [short_log_softmax(seat) for seat in seats]
