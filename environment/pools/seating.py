"""Who sits in the other seats of each environment."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, child_seed
from environment.game import Game
from environment.pools.peers import Peer, Pool


@dataclass
class _Occupant:
    """One batched peer, which plays its seat in every peer set that names its class."""

    peer: Peer
    variant_of_set: Array
    """For each peer set its variant, or -1 where another class has the seat."""
    everywhere: bool


class Seating:
    """Routes each environment to the peers of its current peer set."""

    def __init__(self, game: Game, pool: Pool, seats: list[int], seed: int) -> None:
        self.peer_id = np.arange(game.num_envs) % len(pool)
        self._occupants: list[_Occupant] = []
        for peer_seat, seat in enumerate(seats):
            specs = [peer_set.peers[peer_seat] for peer_set in pool]
            for player in dict.fromkeys(spec.player for spec in specs):
                plays = np.array([spec.player is player for spec in specs])
                variants = [spec.parameters for spec in specs if spec.player is player]
                peer = player(game, seat, variants, child_seed(seed, len(self._occupants)))
                variant_of_set = np.where(plays, np.cumsum(plays) - 1, -1)
                self._occupants.append(_Occupant(peer, variant_of_set, bool(plays.all())))

    def meet(self, rows: Rows, peer_id: Array) -> None:
        self.peer_id[rows] = peer_id
        for occupant, mine in self._present(rows):
            occupant.peer.meet(rows[mine], occupant.variant_of_set[self.peer_id[rows[mine]]])

    def reset(self, rows: Rows) -> None:
        for occupant, mine in self._present(rows):
            occupant.peer.reset(rows[mine])

    def act(self, rows: Rows, to_move: Array | None, actions: list[Array]) -> None:
        """Fill in the actions of the peers whose turn it is."""
        for occupant, mine in self._present(rows, to_move):
            actions[occupant.peer.seat][mine] = occupant.peer.act(rows[mine])

    def observe(self, rows: Rows, reward: Array, done: Array) -> None:
        if not any(occupant.peer.learns_from_play for occupant in self._occupants):
            return
        for occupant, mine in self._present(rows):
            peer = occupant.peer
            if peer.learns_from_play:
                peer.observe(rows[mine], reward[mine, peer.seat], done[mine])

    def state_dict(self) -> dict[str, Any]:
        peers = [occupant.peer.state_dict() for occupant in self._occupants]
        return {"peer_id": self.peer_id.copy(), "peers": peers}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.peer_id[:] = state["peer_id"]
        for occupant, saved in zip(self._occupants, state["peers"], strict=True):
            occupant.peer.load_state_dict(saved)

    def _present(
        self, rows: Rows, to_move: Array | None = None
    ) -> Iterator[tuple[_Occupant, Array | slice]]:
        """Each peer that has any of `rows`, and which of them."""
        for occupant in self._occupants:
            if occupant.everywhere and to_move is None:
                yield occupant, slice(None)
                continue
            mine = occupant.variant_of_set[self.peer_id[rows]] >= 0
            if to_move is not None:
                mine &= to_move[:, occupant.peer.seat]
            if mine.any():
                yield occupant, mine
