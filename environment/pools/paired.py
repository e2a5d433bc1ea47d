"""Pools of single peers that each combine two habits from one list, and have quirks beside."""

from collections.abc import Callable, Sequence

import numpy as np

from environment.common.arrays import child_seed
from environment.game import DrawnPoolSettings
from environment.pools.peers import POOL_NAMES, PeerSet, PeerSpec, Pools, pool_random, pool_size

QUIRKS = 4
_OWN_QUIRKS = {"eval": (0,), "validation": (1,), "train": (2, 3)}


class PairedPoolSettings(DrawnPoolSettings):
    """Peers that combine two habits"""

    any_seat = True
    drawing = ("hold_out_pairs",)

    hold_out_pairs: bool = False
    """No pair of habits is in two pools. Otherwise held-out peers differ only in their quirks."""


Draw = Callable[[str, str, int, np.random.Generator, str], PeerSpec]
"""Given the two habits, a number below `QUIRKS` that no other pool has for them, a generator, and
a tag for the name."""


def paired_pools(settings: PairedPoolSettings, habits: Sequence[str], draw: Draw) -> Pools:
    """Each pool goes round whole diagonals of the table of pairs, so that it has every habit
    equally often in either place."""
    count, split = len(habits), np.random.default_rng(child_seed(settings.pool_seed, 0))
    firsts, seconds = (split.permutation(habits).tolist() for _ in range(2))
    diagonals = {"eval": range(2), "validation": range(2, 3), "train": range(3, count)}
    pools: dict[str, list[PeerSet]] = {pool: [] for pool in POOL_NAMES}
    for pool, peer_sets in pools.items():
        random, own = pool_random(settings.pool_seed, pool), _OWN_QUIRKS[pool]
        shifts = diagonals[pool] if settings.hold_out_pairs else range(count)
        pairs = [(at, (at + shift) % count) for shift in shifts for at in range(count)]
        for number in range(pool_size(settings, pool)):
            lap, place = divmod(number, len(pairs))
            first, second = pairs[place]
            quirk = (first + second + own[lap % len(own)]) % QUIRKS
            peer = draw(firsts[first], seconds[second], quirk, random, f"{pool} {number}")
            peer_sets.append(PeerSet((peer,)))
    return Pools(**pools)
