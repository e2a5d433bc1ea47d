"""Classic Overcooked's pools. No two pools of scripted cooks share a convention."""

import itertools
from typing import Any

import numpy as np

from environment.common.arrays import child_seed
from environment.overcooked_ai.clone import ClonePeer, find_clone
from environment.overcooked_ai.cook import WAYS, Cook
from environment.overcooked_ai.errands import FAVOURITES, ROLES
from environment.overcooked_ai.settings import OvercookedAISettings
from environment.pools.peers import POOL_NAMES, PeerSet, PeerSpec, Pools, pool_random, pool_size

_HABITS: dict[str, tuple[Any, ...]] = {
    "passes": (0.0, 0.4, 0.9),
    "way": tuple(WAYS),
    "favourite": FAVOURITES,
    "eager": (True, False),
}
"""A convention is a role and one of each."""
_SHARES = {"train": slice(24, None), "validation": slice(16, 24), "eval": slice(16)}
"""Which of a role's 54 shuffled conventions go to each pool."""
_PAUSES, _YIELDS = (0.0, 0.3), (0.2, 0.9)


def draw_pools(settings: OvercookedAISettings) -> Pools:
    return _human_pools(settings) if settings.partners == "human" else _scripted_pools(settings)


def _human_pools(settings: OvercookedAISettings) -> Pools:
    """The proxy is cloned from other people's games than `bc`, and only ever scores."""
    find_clone("bc", settings)
    bc, proxy = (
        [PeerSet((PeerSpec(ClonePeer, {"clone": name}, name),))] for name in ("bc", "proxy")
    )
    return Pools(train=bc, validation=bc, eval=proxy)


def _scripted_pools(settings: OvercookedAISettings) -> Pools:
    habits = list(itertools.product(*_HABITS.values()))
    split = np.random.default_rng(child_seed(settings.pool_seed, 0))
    orders = [split.permutation(len(habits)) for _ in ROLES]
    pools: dict[str, list[PeerSet]] = {pool: [] for pool in POOL_NAMES}
    for pool, peer_sets in pools.items():
        random = pool_random(settings.pool_seed, pool)
        for number in range(pool_size(settings, pool)):
            lap, role = divmod(number, len(ROLES))
            own = orders[role][_SHARES[pool]]
            parameters = dict(zip(_HABITS, habits[own[lap % len(own)]], strict=True)) | {
                "role": ROLES[role],
                "pauses": round(random.uniform(*_PAUSES), 2),
                "yields": round(random.uniform(*_YIELDS), 2),
            }
            name = f"{_describe(parameters)} ({pool} {number})"
            peer_sets.append(PeerSet((PeerSpec(Cook, parameters, name, kind=ROLES[role]),)))
    return Pools(**pools)


def _describe(cook: dict[str, Any]) -> str:
    words = [cook["role"], *["eager"] * cook["eager"]]
    words += [f"passes {cook['passes']}"] * (cook["passes"] > 0)
    words += [cook["way"]] * (cook["way"] != "shortest")
    words += [f"{cook['favourite']} pot"] * (cook["favourite"] != "nearest")
    return ", ".join(words)
