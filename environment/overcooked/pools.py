"""Overcooked's pools of scripted cooks."""

from collections.abc import Sequence
from pathlib import Path

from environment.common.errors import UserError
from environment.overcooked.peer import ScriptedCook
from environment.overcooked.settings import OvercookedSettings
from environment.pools.peers import (
    POOL_NAMES,
    PeerSet,
    PeerSpec,
    Pools,
    paper_pool,
    pool_random,
    pool_size,
)

MAX_NOISE = 0.1
_BASES = {"lettuce", "tomato", "potato"}

Dishes = Sequence[Sequence[str]]


def draw_pools(settings: OvercookedSettings) -> Pools:
    pools = {}
    for name, dishes in _split(_dishes(settings), settings).items():
        random = pool_random(settings.pool_seed, name)
        habits = random.random((pool_size(settings, name), 2)) * (1, MAX_NOISE)
        if paper := paper_pool(Path(__file__).parent, settings, name):
            habits[:] = [(peer["sideways"], peer["noise"]) for peer in paper]
        pools[name] = [
            cook(dishes[number % len(dishes)], sideways * settings.p, noise, f"{name} {number}")
            for number, (sideways, noise) in enumerate(habits.tolist())
        ]
    return Pools(**pools)


def cook(likes: Sequence[str], sideways: float, noise: float, tag: str) -> PeerSet:
    dish = " + ".join(likes)
    parameters = {"likes": list(likes), "sideways": sideways, "noise": noise}
    return PeerSet((PeerSpec(ScriptedCook, parameters, f"{dish} ({tag})", kind=dish),))


def _dishes(settings: OvercookedSettings) -> Dishes:
    recipes = list({frozenset(dish): dish for dish in settings.env_config.recipes}.values())
    crossed = [dish for dish in recipes if len(dish) == 2 and len(_BASES & set(dish)) == 1]
    if settings.recipe_type == "cross" and not crossed:
        raise UserError(
            "No recipe of this kitchen pairs lettuce, tomato or potato with another food: "
            "use --recipe-type full."
        )
    if settings.recipe_type == "full" and crossed == recipes:
        raise UserError(
            "--recipe-type full needs a kitchen with more recipes, such as [tomato] or "
            "[tomato, lettuce]: pass one with --env-config."
        )
    return crossed if settings.recipe_type == "cross" else recipes


def _split(dishes: Dishes, settings: OvercookedSettings) -> dict[str, Dishes]:
    if settings.pool_split == "habits":
        return dict.fromkeys(POOL_NAMES, dishes)
    if len(dishes) < 3:
        raise UserError("--pool-split dishes needs a kitchen with three recipes or more.")
    order = pool_random(settings.pool_seed, "eval").permutation(len(dishes))
    shuffled, held_out = [dishes[index] for index in order], max(1, len(dishes) // 4)
    return {
        "train": shuffled[2 * held_out :],
        "validation": shuffled[held_out : 2 * held_out],
        "eval": shuffled[:held_out],
    }
