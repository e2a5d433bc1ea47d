"""The pools that a pool file lists, as peers that can be seated."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from environment.adapters.peers import PEER_KINDS
from environment.adapters.scripted_peer import find_player
from environment.common.errors import UserError
from environment.common.paths import shipped_agent
from environment.game import Game
from environment.pools.peers import PeerSet, PeerSpec, Pools
from environment.pools.pool_files import ListedPeer, PoolFile, set_weight


def listed_pools(listed: PoolFile, game: Game) -> Pools:
    """This imports the scripted peers' modules."""
    if not (peer_seats := len(game.seats) - 1):
        raise UserError("--pool-file: this game has no seats for peers.")

    own_pools = functools.cache(game.pools)

    def peer_set(peers: Sequence[ListedPeer]) -> PeerSet:
        seated = enumerate(list(peers) * peer_seats if len(peers) == 1 else peers)
        specs = (
            _built_in(peer, own_pools(), slot) if peer.built_in else _peer_spec(peer, game)
            for slot, peer in seated
        )
        return PeerSet(tuple(specs), set_weight(peers))

    pools = (listed.train, listed.validation or listed.train, listed.eval)
    return Pools(*([peer_set(peers) for peers in pool] for pool in pools))


def _built_in(peer: ListedPeer, pools: Pools, slot: int) -> PeerSpec:
    """The peer that one of the game's own peer sets has in this peer seat."""
    name, number = str(peer.built_in).split()
    pool = getattr(pools, name)
    if int(number) >= len(pool):
        raise UserError(f"built_in: the game's own {name} pool has the sets 0 to {len(pool) - 1}.")
    seats = pool[int(number)].peers
    own: PeerSpec = seats[min(slot, len(seats) - 1)]  # A set that is too long is refused later.
    return dataclasses.replace(own, identity=peer.name or own.identity, kind=peer.kind or own.kind)


def _peer_spec(peer: ListedPeer, game: Game) -> PeerSpec:
    kind, parameters = "random", {}
    if peer.scripted:
        find_player(peer.scripted, peer.kwargs)
        kind, parameters = "scripted", {"player": peer.scripted, "kwargs": peer.kwargs}
    elif peer.checkpoint:
        if not (Path(peer.checkpoint).exists() or shipped_agent(peer.checkpoint)):
            raise UserError(
                f"The pool's checkpoint {peer.checkpoint} does not exist. A run keeps its path, "
                "so if it has moved, give a --pool-file that finds it."
            )
        kind, parameters = "checkpoint", {"path": peer.checkpoint}
    elif peer.clone:
        kind, parameters = "clone", {"clone": peer.clone}
        PEER_KINDS.find(kind)(game, 0, [parameters], 0)  # It refuses a game that it cannot play.
    return PeerSpec(PEER_KINDS.find(kind), parameters, peer.identity, peer.kind)
