"""Predator-prey's pools. There are few peer sets, so no two pools ever share one."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from environment.common.errors import UserError
from environment.pools.peers import PeerSet, PeerSpec, Pools, paper_pool, pool_random, pool_size
from environment.predator_prey.peers import PATHS, Chaser, Patroller
from environment.predator_prey.settings import PredatorPreySettings

Cast = dict[str, Any]
"""The arguments of `peer_set`."""


def draw_pools(settings: PredatorPreySettings) -> Pools:
    if settings.separate_patterns:
        odd, even = _shuffled(settings, "train", 1, 2), _shuffled(settings, "eval", 0, 2)
        _check_sizes(settings, len(odd), "on odd paths", "train", "validation")
        _check_sizes(settings, len(even), "on even paths", "eval")
        folder = Path(__file__).parent
        train = paper_pool(folder, settings, "train") or odd[: settings.train_pool_size]
        held_out = paper_pool(folder, settings, "eval") or even[: settings.eval_pool_size]
        left_over = [cast for cast in odd if cast not in train]
    else:
        casts = _shuffled(settings, "train", 0, 1)
        _check_sizes(settings, len(casts), "in all", "train", "validation", "eval")
        train, left_over = casts[: settings.train_pool_size], casts[settings.train_pool_size :]
        held_out = casts[::-1][: settings.eval_pool_size]
    pools = train, left_over[: settings.validation_pool_size], held_out
    return Pools(*([peer_set(**cast) for cast in pool] for pool in pools))


def peer_set(chases: int, paths: Sequence[int]) -> PeerSet:
    predator = PeerSpec(Chaser, {"chases": chases}, f"chases prey {chases}")
    prey = [PeerSpec(Patroller, {"path": path}, f"path {path}") for path in paths]
    return PeerSet((predator, *prey))


def _shuffled(settings: PredatorPreySettings, pool: str, first: int, stride: int) -> list[Cast]:
    """Every peer set whose prey walk paths `first`, `first + stride` and so on."""
    pairs = itertools.permutations(range(first, PATHS, stride), 2)
    casts = [{"chases": chases, "paths": list(pair)} for pair in pairs for chases in range(2)]
    return [casts[index] for index in pool_random(settings.pool_seed, pool).permutation(len(casts))]


def _check_sizes(settings: PredatorPreySettings, limit: int, where: str, *pools: str) -> None:
    sizes = {pool: pool_size(settings, pool) for pool in pools}
    if sum(sizes.values()) > limit:
        asked = " plus ".join(f"--{pool}-pool-size {size}" for pool, size in sizes.items())
        hint = " --no-separate-patterns allows more." * settings.separate_patterns
        raise UserError(f"{asked} is more than the {limit} peer sets that exist {where}.{hint}")
