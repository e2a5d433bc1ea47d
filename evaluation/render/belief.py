"""What the agent's classifier makes of its peers, in words that a reader knows."""

from dataclasses import dataclass

import numpy as np
import torch

from environment import Game, PeerSet, Task
from environment.common.arrays import Array
from learning.checkpoints.trained import Trained
from learning.model.policy import PolicyOutput


@dataclass(frozen=True)
class Belief:
    """About one peer."""

    seat: int
    names: tuple[str, ...]
    chances: Array
    truth: int | None
    """The index of the right name; None if training had no peer like this one."""


class BeliefReader:
    """Adds up the training peers of one kind, so that a held-out peer has a right answer too."""

    def __init__(self, trained: Trained, task: Task, peers: PeerSet) -> None:
        self._trained, self._peers = trained, peers
        kinds = {peer.identity: peer.kind for each in task.pools.train for peer in each.peers}
        self._kinds = [
            [kinds.get(name) or name for name in names] for names in trained.policy.spec.label_names
        ]

    def read(self, decision: PolicyOutput, game: Game) -> list[Belief]:
        """For the first row, in seat order; none without a classifier."""
        classifier, latent = self._trained.classifier, self._trained.policy.latent
        if classifier is None or latent is None:
            return []
        seats = [seat for seat in range(len(game.seats)) if seat != game.settings.player_id]
        order = range(len(seats)) if game.peer_order is None else game.peer_order[0]
        beliefs = []
        log_chances = classifier.forward(latent.forward(decision.encoded, None))
        for slot, kinds, logs in zip(order, self._kinds, log_chances, strict=True):
            index = {name: number for number, name in enumerate(sorted(set(kinds)))}
            chances = np.bincount([index[kind] for kind in kinds], torch.exp(logs[0]).cpu().numpy())
            truth = index.get(self._peers.peers[slot].label("kind"))
            beliefs.append(Belief(seats[slot], tuple(index), chances, truth))
        return sorted(beliefs, key=lambda belief: belief.seat)
