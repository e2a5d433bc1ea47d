"""The random peer, and the pools that a pool file lists."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from environment.adapters.scripted_peer import ScriptedPeer, find_player
from environment.common.arrays import Array, Rows, uniform
from environment.common.errors import UserError
from environment.common.registry import Registry
from environment.game import Game
from environment.pool import Peer, PeerSet, PeerSpec, Pools
from environment.pool_files import ListedPeer, PoolFile, set_weight
from environment.spaces import ActionSpec

PEER_KINDS: Registry[type[Peer]] = Registry("kind of peer")
"""The class that plays each kind. `learning` adds `checkpoint`, whose variants have a `path`."""
PEER_KINDS.register("scripted")(ScriptedPeer)


@PEER_KINDS.register("random")
class RandomPeer(Peer):
    """Uniform over the legal actions; over ±1 where a Box has no bounds."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self._spec = ActionSpec.of(game.seats[seat].action_space)

    def act(self, rows: Rows) -> Array:
        mask = self._action_mask(rows)
        parts = range(self._spec.parts)
        draws = [[uniform(self.streams, row) for _ in parts] for row in rows.tolist()]
        return random_actions(self._spec, np.array(draws), mask)


def random_actions(spec: ActionSpec, draws: Array, mask: Array | None) -> Array:
    """Legal members of the space, from [rows, parts] draws in [0, 1)."""
    if spec.continuous:
        return spec.to_native(2 * draws - 1)
    if mask is None:
        return spec.to_native((draws * spec.choices).astype(np.int64))
    chosen = []
    for part, legal in enumerate(np.split(mask, np.cumsum(spec.choices)[:-1], axis=1)):
        so_far = legal.cumsum(1)
        chosen.append(np.argmax(so_far > draws[:, [part]] * so_far[:, -1:], axis=1))
    return spec.to_native(np.stack(chosen, 1))


def listed_pools(listed: PoolFile, game: Game) -> Pools:
    """This imports the scripted peers' modules."""
    if not (peer_seats := len(game.seats) - 1):
        raise UserError("--pool-file: this game has no seats for peers.")

    own_pools = functools.cache(game.pools)

    def peer_set(peers: Sequence[ListedPeer]) -> PeerSet:
        seated = enumerate(list(peers) * peer_seats if len(peers) == 1 else peers)
        specs = (
            _built_in(peer, own_pools(), place) if peer.built_in else _peer_spec(peer)
            for place, peer in seated
        )
        return PeerSet(tuple(specs), set_weight(peers))

    pools = (listed.train, listed.validation or listed.train, listed.eval)
    return Pools(*([peer_set(peers) for peers in pool] for pool in pools))


def _built_in(peer: ListedPeer, pools: Pools, place: int) -> PeerSpec:
    """The peer that one of the game's own peer sets has in this place."""
    name, number = str(peer.built_in).split()
    pool = getattr(pools, name)
    if int(number) >= len(pool):
        raise UserError(f"built_in: the game's own {name} pool has the sets 0 to {len(pool) - 1}.")
    seats = pool[int(number)].peers
    own: PeerSpec = seats[min(place, len(seats) - 1)]  # A set that is too long is refused later.
    return dataclasses.replace(own, identity=peer.name or own.identity, kind=peer.kind or own.kind)


def _peer_spec(peer: ListedPeer) -> PeerSpec:
    kind, parameters = "random", {}
    if peer.scripted:
        find_player(peer.scripted, peer.kwargs)
        kind, parameters = "scripted", {"player": peer.scripted, "kwargs": peer.kwargs}
    elif peer.checkpoint:
        if not Path(peer.checkpoint).exists():
            raise UserError(
                f"The pool's checkpoint {peer.checkpoint} does not exist. A run keeps its path, "
                "so if it has moved, put it back or leave a link."
            )
        kind, parameters = "checkpoint", {"path": peer.checkpoint}
    return PeerSpec(PEER_KINDS.find(kind), parameters, peer.identity, peer.kind)
