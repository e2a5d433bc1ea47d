"""Fitting a clone to recorded games, by the recipe of Carroll et al."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from torch.nn import functional

from environment import Settings, UserError
from environment.common.settings import Count, Limit, Whole
from environment.overcooked_ai.clone import Clone
from environment.overcooked_ai.state import INTERACT
from evaluation.cloning.recorded import RecordedGame, samples

_HIDDEN_DIMS, _LR, _BATCH_SIZE, _HELD_OUT = (64, 64), 1e-3, 64, 0.15


class FitSettings(Settings):
    """Fitting"""

    epochs: Annotated[Count, Limit(10_000)] = 100
    """Passes over the samples."""
    seed: Whole = 1
    """Seed of the weights, the held-out samples and the minibatches."""


@dataclass(frozen=True)
class Fit:
    """A clone, and how well it predicts the samples that were held out."""

    clone: Clone
    samples: int
    cross_entropy: float
    accuracy: float


def fit_clone(games: Sequence[RecordedGame], settings: FitSettings) -> Fit:
    """One network for all the people in these games, which share a layout and a lighting rule."""
    obs, actions = map(torch.from_numpy, samples(games))
    if not (held_out := int(_HELD_OUT * len(obs))):
        raise UserError(f"{len(obs)} samples are too few to clone.")
    random = torch.Generator().manual_seed(settings.seed)
    test, train = torch.randperm(len(obs), generator=random).tensor_split([held_out])
    layers = []
    for inputs, outputs in itertools.pairwise((obs.shape[1], *_HIDDEN_DIMS, INTERACT + 1)):
        weight = torch.nn.init.xavier_uniform_(torch.empty(outputs, inputs), generator=random)
        layers.append((weight.requires_grad_(), torch.zeros(outputs, requires_grad=True)))
    clone = Clone(games[0].layout, games[0].lighting, tuple(layers))
    optimiser = torch.optim.Adam(itertools.chain(*layers), _LR, fused=True)
    for _ in range(settings.epochs):
        for batch in train[torch.randperm(len(train), generator=random)].split(_BATCH_SIZE):
            optimiser.zero_grad()
            functional.cross_entropy(clone.logits(obs[batch]), actions[batch]).backward()
            optimiser.step()
    with torch.no_grad():
        logits = clone.logits(obs[test])
    loss = functional.cross_entropy(logits, actions[test])
    return Fit(
        clone, len(obs), float(loss), float((logits.argmax(1) == actions[test]).float().mean())
    )
