"""The interface of a belief: a state of fixed size for each row, which every step updates."""

from abc import abstractmethod
from enum import Enum, auto
from typing import NamedTuple

import torch
from torch import Tensor, nn

from environment import EnvSpec
from environment.common.settings import steps_of
from learning.model.convolution import Convolution
from learning.model.distributions import encode_action
from learning.model.encoder.batched import Encoder
from learning.model.inputs import input_pictures
from learning.model.network import NetworkSettings
from learning.settings import Config
from learning.storage.batch import Batch

State = dict[str, Tensor]
"""Named [rows, ...] tensors. A belief gives new ones, and never changes those that it is given."""


class Stage(Enum):
    """The parts of a training run, in order. A method may skip some."""

    EMBEDDING = auto()
    """The policy is told nothing of its peer, and the peers' embeddings are learned."""
    POLICY = auto()
    MODEL = auto()
    """Only the model of the peers learns, and the policy is told a peer at random. A policy that
    knows its peer never shows what follows a wrong guess, which is what play must recognise."""


class Belief(Encoder):
    """An encoder whose z is computed while acting and then stored, so the policy's loss sends it
    no gradient. A `Loss` of its own trains it.

    `stage` is None in play. Only in training may a method look at who its peer is.
    """

    size: int
    """The size of z."""
    embedding_steps: int | str = 0
    model_steps: int | str = 0
    """The lengths of the first and the last `Stage`, in steps or as shares of the run."""
    reads = frozenset({"obs", "action", "reward", "done", "final_obs"})
    """The fields of a step that `update` is given, and that training must record."""

    def forward(self, batch: Batch) -> Tensor:
        return batch["belief"]

    def stage_at(self, step: int, total_steps: int) -> Stage:
        """The stage of the rollout that starts at this step."""
        if step < steps_of(self.embedding_steps, total_steps):
            return Stage.EMBEDDING
        is_last = self.model_steps and step >= total_steps - steps_of(self.model_steps, total_steps)
        return Stage.MODEL if is_last else Stage.POLICY

    @abstractmethod
    def start(self, rows: int, device: torch.device) -> State:
        """The state on meeting a new peer."""

    @abstractmethod
    def inputs(self, state: State, peer_id: Tensor, stage: Stage | None) -> dict[str, Tensor]:
        """`belief`, which is the [rows, size] z, and anything else that the rollout should keep."""

    @abstractmethod
    def update(self, state: State, step: Batch, stage: Stage | None) -> State:
        """The state after one step in each row."""

    def restart(self, state: State) -> State:
        """The state with which rows that have been playing meet their next peer."""
        part = next(iter(state.values()))
        return self.start(len(part), part.device)

    def end_episodes(self, state: State, stage: Stage | None) -> State:
        """The state with which these rows start their next episode against the same peer."""
        return state


class StepParts(NamedTuple):
    obs: Tensor
    action: Tensor
    outcome: Tensor
    """The next observation, the reward, and whether the episode ended."""


class StepReader(nn.Module):
    """The ego's own view of a step, as [steps, size] vectors. Pictures pass through a CNN."""

    def __init__(self, config: Config, spec: EnvSpec) -> None:
        super().__init__()
        self._spec, networks, size = spec, config[NetworkSettings], spec.obs_size
        self.cnn: nn.Module = nn.Identity()
        if pictures := [each for each in input_pictures(config, spec) if each.start < size]:
            self.cnn = cnn = Convolution(size, pictures, networks.cnn_layers, networks.act_func)
            size = cnn.output_size
        self.obs_size, self.size = size, 2 * size + spec.action.width + 2

    def forward(self, steps: Batch) -> StepParts:
        reward = steps["reward"][:, None]
        # Rewards of any scale, with no statistics that would drift under the models.
        reward = reward.sign() * reward.abs().log1p()
        return StepParts(
            self.cnn(steps["obs"][:, : self._spec.obs_size]),
            encode_action(steps["action"], self._spec.action),
            torch.cat([self.cnn(steps["final_obs"]), reward, steps["done"][:, None]], 1),
        )
