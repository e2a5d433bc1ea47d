"""MeLIBA (arXiv 2101.03864): a recurrent encoder gives two Gaussians about the peer.

One is for its lasting character and one for its passing state. The policy reads their means and
variances. The decoder that trains them is in `algo/losses/beliefs.py`.
"""

import torch
from torch import Tensor, nn

from environment import EnvSpec
from learning.model.belief.base import Belief, Stage, State, StepParts, StepReader
from learning.model.belief.settings import BeliefSettings
from learning.model.encoder.latents import LatentSettings
from learning.model.layers import MLP, orthogonal
from learning.model.network import NetworkSettings
from learning.model.recurrent import GRU
from learning.settings import Config
from learning.storage.batch import Batch
from learning.storage.history import HistorySettings

HEAD_GAIN = 3.0
"""With a smaller one the first means are lost in the prior's noise, and the decoder ignores z."""
LONGEST_MEMORY = 500


class Meliba(Belief):
    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        width, self.latent_dim = (
            config[BeliefSettings].belief_width,
            config[LatentSettings].latent_dim,
        )
        self.size = 4 * self.latent_dim
        self.reader = StepReader(config, spec)
        self.embed = MLP(self.reader.size, [width], config[NetworkSettings].act_func)
        self.gru = GRU(width, width, 1)
        # No bias, so that an empty memory gives the prior N(0, I).
        self.head = nn.Parameter(orthogonal(1, width, self.size, HEAD_GAIN)[0])
        self.head.data[:, self.size // 2 :] = 0
        # Units start with memories from one step to a period long. From torch's one or two steps,
        # the budget is spent before a GRU learns to count over a hundred episodes.
        period = config[HistorySettings].history_size * (spec.horizon or LONGEST_MEMORY)
        keep = self.gru.from_input.bias.data[0, 0, width : 2 * width]
        keep.copy_(torch.linspace(1, min(period, LONGEST_MEMORY), width).log())

    def start(self, rows: int, device: torch.device) -> State:
        return {"hidden_state": torch.zeros(rows, self.gru.size, device=device)}

    def inputs(self, state: State, peer_id: Tensor, stage: Stage | None) -> dict[str, Tensor]:
        mean, log_variance = self.posterior(state["hidden_state"])
        z = torch.cat([mean, log_variance.exp()], 1)
        return {"belief": z, "belief_memory": state["hidden_state"].clone()}

    def update(self, state: State, step: Batch, stage: Stage | None) -> State:
        read = self.read(self.reader(step))
        return {"hidden_state": self.gru.unroll(read, state["hidden_state"], [len(read)])}

    def read(self, steps: StepParts) -> Tensor:
        """[steps, width]: what each step gives the GRU."""
        return self.embed(torch.cat(steps, 1))

    def posterior(self, hidden_state: Tensor) -> tuple[Tensor, Tensor]:
        """Means and log-variances, each [steps, 2 × latent_dim]: the character, then the state."""
        mean, log_variance = (hidden_state @ self.head).chunk(2, 1)
        return mean, log_variance.clamp(-10, 2)
