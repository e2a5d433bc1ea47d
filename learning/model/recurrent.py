"""GRU and LSTM with independent copies, which torch's own layers cannot batch."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from learning.model.layers import Linear


class Recurrent(nn.Module, ABC):
    gates: int
    memory_parts: int

    def __init__(self, inputs: int, size: int, num_policies: int) -> None:
        super().__init__()
        self.from_input = Linear(inputs, self.gates * size, num_policies=num_policies)
        self.from_memory = Linear(size, self.gates * size, num_policies=num_policies)
        self.size, self.hidden_state_size = size, self.memory_parts * size

    def forward(self, x: Tensor, hidden_state: Tensor) -> tuple[Tensor, Tensor]:
        """`x` is [policies, time × chunks, inputs]; `hidden_state` is [policies, chunks, size]."""
        outputs, chunks = [], hidden_state.shape[-2]
        for gates in self.from_input(x).split([chunks] * (x.shape[-2] // chunks), -2):
            hidden_state = self.advance(gates, hidden_state)
            outputs.append(hidden_state[..., : self.size])
        return torch.cat(outputs, -2), hidden_state

    @abstractmethod
    def advance(self, gates: Tensor, hidden_state: Tensor) -> Tensor: ...


class GRU(Recurrent):
    gates, memory_parts = 3, 1

    def advance(self, gates: Tensor, hidden_state: Tensor) -> Tensor:
        switches, candidate = gates.split(2 * self.size, -1)
        remembered_switches, remembered = self.from_memory(hidden_state).split(2 * self.size, -1)
        reset, keep = torch.sigmoid(switches + remembered_switches).chunk(2, -1)
        return torch.lerp(
            torch.tanh(torch.addcmul(candidate, reset, remembered)), hidden_state, keep
        )


class LSTM(Recurrent):
    gates, memory_parts = 4, 2

    def advance(self, gates: Tensor, hidden_state: Tensor) -> Tensor:
        hidden, cell = hidden_state.chunk(2, -1)
        write, keep, candidate, show = (gates + self.from_memory(hidden)).chunk(4, -1)
        cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        return torch.cat([show.sigmoid() * cell.tanh(), cell], -1)


CELLS: dict[str, type[Recurrent]] = {"gru": GRU, "lstm": LSTM}
