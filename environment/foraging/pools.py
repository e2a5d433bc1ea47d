"""Foraging's pools. A convention is a pair of rankings, and no two pools share a pair."""

import numpy as np

from environment.common.arrays import child_seed
from environment.foraging.conventions import FOOD_LEVEL, MOVING_FEATURES, RANKINGS, TIE_BREAK
from environment.foraging.peer import Forager
from environment.foraging.settings import ForagingSettings
from environment.pools.peers import POOL_NAMES, PeerSet, PeerSpec, Pools, pool_random, pool_size

MAX_NOISE = 0.05
_PATIENCE = (0, 1)
_SECOND_WEIGHT = (0.25, 1.0)
_SHARES = {"train": slice(7, None), "validation": slice(4, 7), "eval": slice(4)}
"""Which of a ranking's 14 or 16 shuffled second rankings go to each pool."""


def draw_pools(settings: ForagingSettings) -> Pools:
    levels_vary = settings.solo_foods or not settings.coop
    rankings = [name for name in RANKINGS if levels_vary or RANKINGS[name][0] != FOOD_LEVEL]
    split = np.random.default_rng(child_seed(settings.pool_seed, 0))
    seconds = {
        first: split.permutation(
            [name for name in rankings if RANKINGS[name][0] != RANKINGS[first][0]]
        ).tolist()
        for first in rankings
    }
    pools: dict[str, list[PeerSet]] = {pool: [] for pool in POOL_NAMES}
    for pool, peer_sets in pools.items():
        random = pool_random(settings.pool_seed, pool)
        firsts = random.permutation(rankings).tolist()
        for number in range(pool_size(settings, pool)):
            lap, index = divmod(number, len(firsts))
            own = seconds[firsts[index]][_SHARES[pool]]
            pair = firsts[index], own[lap % len(own)]
            peer = _draw_forager(*pair, settings.impatient_share, random, f"{pool} {number}")
            peer_sets.append(PeerSet((peer,) * (settings.num_players - 1)))
    return Pools(**pools)


def _draw_forager(
    first: str, second: str, impatient_share: float, random: np.random.Generator, tag: str
) -> PeerSpec:
    blends, is_fickle, is_impatient = (random.random(3) < (0.5, 0.5, impatient_share)).tolist()
    weight, patience = round(random.uniform(*_SECOND_WEIGHT), 2), int(random.choice(_PATIENCE))
    # One that shuns what is near would turn back before it arrived, unless it commits.
    signs = {RANKINGS[name][1] for name in (first, second) if RANKINGS[name][0] in MOVING_FEATURES}
    is_fickle = is_fickle and signs == {1} and not is_impatient
    parameters = {
        "prefers": {first: 1.0, second: weight if blends else TIE_BREAK},
        "commits": not is_fickle,
        "patience": patience if is_impatient else None,
        "noise": random.uniform(0, MAX_NOISE),
    }
    name = f"{first} + {second}" if blends else f"{first}, then {second}"
    temper = ", impatient" * is_impatient + ", fickle" * is_fickle
    return PeerSpec(Forager, parameters, f"{name}{temper} ({tag})", kind=first)
