"""GRU and LSTM with independent copies, which torch's own layers cannot batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from learning.kernels.dense import DenseStack
from learning.kernels.gru import GRUSteps
from learning.model.layers import Linear, has_hooks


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
        chunks = hidden_state.shape[-2]
        states = self.unroll(x, hidden_state, [chunks] * (x.shape[-2] // chunks))
        return states[..., : self.size], states[..., -chunks:, :]

    def unroll(self, x: Tensor, first: Tensor, counts: Sequence[int]) -> Tensor:
        """The state after each step. `x` lies time after time, and at each time holds the first
        of the sequences, as many as `counts` says."""
        return _walk(self.advance, counts, self.from_input(x), first)

    @abstractmethod
    def advance(self, gates: Tensor, hidden_state: Tensor) -> Tensor: ...


class GRU(Recurrent):
    gates, memory_parts = 3, 1

    def __init__(self, inputs: int, size: int, num_policies: int) -> None:
        super().__init__(inputs, size, num_policies)
        self._stacks = [DenseStack([each, 3 * size], [None], 0) for each in (inputs, size)]

    def unroll(self, x: Tensor, first: Tensor, counts: Sequence[int]) -> Tensor:
        layers = self.from_input, self.from_memory
        if has_hooks(layers) or any(type(layer) is not Linear for layer in layers):
            return super().unroll(x, first, counts)
        reading, recalling = ([layer.weight, layer.bias] for layer in layers)
        suits = self._stacks[0].suits(x, None, reading) and len(reading[0]) == 1
        if not (suits and self._stacks[1].suits(first, None, recalling)):
            return super().unroll(x, first, counts)

        def by_torch(gates: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            def advance(now: Tensor, last: Tensor) -> Tensor:
                return self._blend(now, torch.addmm(bias, last, weight), last)

            return _walk(advance, counts, gates, first)

        tensors = self._stacks[0](x, None, reading), first, *recalling
        states = GRUSteps.apply(np.array(counts), by_torch, *(t.flatten(0, -2) for t in tensors))
        return states.view(*x.shape[:-1], self.size)

    def advance(self, gates: Tensor, hidden_state: Tensor) -> Tensor:
        return self._blend(gates, self.from_memory(hidden_state), hidden_state)

    def _blend(self, gates: Tensor, recalled: Tensor, hidden_state: Tensor) -> Tensor:
        switches, candidate = gates.split(2 * self.size, -1)
        remembered_switches, remembered = recalled.split(2 * self.size, -1)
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


def _walk(
    advance: Callable[[Tensor, Tensor], Tensor], counts: Sequence[int], gates: Tensor, last: Tensor
) -> Tensor:
    states = []
    for count, now in zip(counts, gates.split(list(counts), -2), strict=True):
        last = advance(now, last if count == counts[0] else last[..., :count, :])
        states.append(last)
    return torch.cat(states, -2)


CELLS: dict[str, type[Recurrent]] = {"gru": GRU, "lstm": LSTM}
