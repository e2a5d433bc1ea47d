"""Kuhn poker's pools of scripted opponents."""

from pathlib import Path

from environment.kuhn.peer import SOUND_CHOICES, ScriptedPlayer
from environment.kuhn.settings import KuhnSettings
from environment.pools.peers import (
    POOL_NAMES,
    PeerSet,
    PeerSpec,
    Pool,
    Pools,
    paper_pool,
    pool_random,
    pool_size,
)


def draw_pools(settings: KuhnSettings) -> Pools:
    return Pools(**{name: _draw_pool(settings, name) for name in POOL_NAMES})


def opponent(parameters: dict[str, float], tag: str) -> PeerSet:
    identity = f"bluff {parameters['bluff']:.2f}, call {parameters['call']:.2f} ({tag})"
    return PeerSet((PeerSpec(ScriptedPlayer, parameters, identity),))


def _draw_pool(settings: KuhnSettings, name: str) -> Pool:
    choices = ["bluff", "call", *(SOUND_CHOICES if settings.allow_all_opponents else ())]
    draws = pool_random(settings.pool_seed, name).random((pool_size(settings, name), len(choices)))
    peers = [dict(zip(choices, row, strict=True)) for row in draws.tolist()]
    if not settings.allow_all_opponents:
        peers = paper_pool(Path(__file__).parent, settings, name) or peers
    return [opponent(parameters, f"{name} {number}") for number, parameters in enumerate(peers)]
