"""A causal transformer over packed sequences, with a cache for acting."""

import math
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
import torch
from torch import Tensor, nn

from environment import EnvSpec, UserError
from environment.common.arrays import Array
from environment.common.settings import MAX_LAYERS, Count, Limit, Share
from learning.model.layers import MLP, Linear
from learning.settings import CheckedSettings, Config
from learning.storage.packing import rank_in_group

Recall = Callable[[int, Tensor], Tensor]
"""Given a layer and its inputs' keys and values, the [sequences, length, 2 × width] to look at."""


class TransformerSettings(CheckedSettings):
    """Transformer encoder (--encoder-base tf)"""

    tf_n_layers: Annotated[Count, Limit(MAX_LAYERS)] = 1
    """Layers before each of the two aggregations."""
    tf_n_heads: Count = 4
    """Attention heads."""
    tf_hidden_dim: Count = 64
    """Width."""
    tf_ff_dim: Count = 128
    """Width of the feed-forward part."""
    tf_dropout: Share = 0.0
    """Dropout while learning. PPO allows it only for an encoder that is trained apart."""
    tf_pos_emb: Literal["sinusoidal", "none"] = "sinusoidal"
    """How an element learns its place in the episode, or among the episodes."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if self.tf_hidden_dim % self.tf_n_heads:
            raise UserError("--tf-hidden-dim must be a multiple of --tf-n-heads.")


class Transformer(nn.Module):
    """Each input attends to itself and to the first `count` elements of its `sequence`."""

    def __init__(self, inputs: int, settings: TransformerSettings) -> None:
        super().__init__()
        self.width, self._positional = settings.tf_hidden_dim, settings.tf_pos_emb != "none"
        self.embed = Linear(inputs, self.width)
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.tf_n_layers))
        self.norm = nn.LayerNorm(self.width)

    def forward(self, x: Tensor, sequence: Array, count: Array, recall: Recall) -> Tensor:
        if not len(x):
            return x.new_zeros(0, self.width)
        slots = tuple(
            torch.as_tensor(index, device=x.device) for index in (sequence, rank_in_group(sequence))
        )
        place = torch.as_tensor(count, device=x.device)
        x = self.embed(x)
        if self._positional:
            column = torch.arange(self.width, device=x.device)
            angle = place[:, None] * 10_000.0 ** (-(column // 2 * 2) / self.width)
            x = x + torch.sin(angle + column % 2 * (math.pi / 2))
        for layer, block in enumerate(self.blocks):
            x = block(x, slots, place, lambda keys, layer=layer: recall(layer, keys))
        return self.norm(x)


class _Block(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        width, self._heads = settings.tf_hidden_dim, settings.tf_n_heads
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_and_value = Linear(width, width), Linear(width, 2 * width)
        self.merge = Linear(width, width)
        self.mlp = MLP(width, [settings.tf_ff_dim], "relu", width)
        self.dropout = nn.Dropout(settings.tf_dropout)

    def forward(
        self,
        x: Tensor,
        slots: tuple[Tensor, Tensor],
        count: Tensor,
        recall: Callable[[Tensor], Tensor],
    ) -> Tensor:
        normed = self.before_attention(x)
        own = self.key_and_value(normed)
        attended = self._attend(self.query(normed), own, recall(own), slots, count)
        x = x + self.dropout(self.merge(attended))
        return x + self.dropout(self.mlp(self.before_mlp(x)))

    def _attend(
        self,
        query: Tensor,
        own: Tensor,
        earlier: Tensor,
        slots: tuple[Tensor, Tensor],
        count: Tensor,
    ) -> Tensor:
        query = query.unflatten(-1, (self._heads, -1))
        query = query / math.sqrt(query.shape[-1])
        own_key, own_value = own.unflatten(-1, (2, *query.shape[1:])).unbind(-3)
        keys, values = earlier.unflatten(-1, (2, *query.shape[1:])).unbind(-3)
        block = (len(earlier), int(slots[1].max()) + 1)

        def pad(flat: Tensor) -> Tensor:
            return flat.new_zeros(*block, *flat.shape[1:]).index_put(slots, flat)

        scores = torch.einsum("sqhd,slhd->sqhl", pad(query), keys)[slots]
        hidden = torch.arange(keys.shape[1], device=count.device) >= count[:, None, None]
        own_score = (query * own_key).sum(-1, keepdim=True)
        weights = torch.cat([scores.masked_fill(hidden, -math.inf), own_score], -1).softmax(-1)
        mixed = torch.einsum("sqhl,slhd->sqhd", pad(weights[..., :-1]), values)[slots]
        return (mixed + weights[..., -1:] * own_value).flatten(1)


class Cache:
    """The keys and values of every row's sequence so far, for each layer."""

    def __init__(self, transformer: Transformer, rows: int, device: torch.device) -> None:
        shape = (len(transformer.blocks), rows, 8, 2 * transformer.width)
        self.entries = torch.zeros(shape, device=device)

    def write(self, layer: int, rows: Array, positions: Array, keys: Tensor) -> None:
        while np.max(positions, initial=0) >= self.entries.shape[2]:
            self.entries = torch.cat([self.entries, torch.zeros_like(self.entries)], 2)
        self.entries[layer, rows, positions] = keys
