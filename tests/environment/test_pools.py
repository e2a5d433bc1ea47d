import json

import numpy as np
import pytest

from environment import UserError
from environment.overcooked.kitchen import Kitchen
from tests.environment.tasks import CARD_GAMES, GAME_NAMES, parameters, task

each_game = pytest.mark.parametrize("name", GAME_NAMES + CARD_GAMES)


def contents(pool):
    return [json.dumps([peer.parameters for peer in peer_set.peers]) for peer_set in pool]


def all_pools(name, **options):
    pools = task(name, **options).pools
    return [contents(pool) for pool in (pools.train, pools.validation, pools.eval)]


def dishes(pool):
    return {frozenset(peer["likes"]) for peer in parameters(pool)}


@each_game
def test_a_seed_decides_three_pools_that_share_no_peer_set(name):
    first, second = all_pools(name), all_pools(name, pool_seed=2)
    assert second == all_pools(name, pool_seed=2)
    assert all(one != other for one, other in zip(first, second))
    for pools in (first, second):
        assert len(set().union(*pools)) == sum(map(len, pools))


@each_game
def test_pool_sizes(name):
    sizes = {"train_pool_size": 5, "validation_pool_size": 3, "eval_pool_size": 4}
    small = all_pools(name, **sizes)
    assert list(map(len, small)) == [5, 3, 4]
    assert all_pools(name, **sizes | {"train_pool_size": 7})[2] == small[2]
    assert all_pools(name, **sizes | {"eval_pool_size": 7})[:2] == small[:2]


@each_game
def test_opponent_id_keeps_one_training_peer_set(name):
    whole, single = task(name), task(name, opponent_id=3)
    assert single.pools.train == [whole.pools.train[3]]
    assert single.pools.eval == whole.pools.eval
    assert single.spec.pool_size == 1


@pytest.mark.parametrize("name", GAME_NAMES)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponent_id": 50}, "--opponent-id must be below"),
        ({"player_id": 1}, "--player-id must be 0"),
        ({"rule_based_opponents": 3}, "must equal --train-pool-size"),
        ({"train_pool_size": 0}, "--train-pool-size"),
        ({"eval_pool_size": "1M"}, "--eval-pool-size"),
        ({"pool_seed": -1}, "--pool-seed"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(UserError, match=message):
        task(name, **options)


@each_game
def test_settings_survive_being_saved_as_plain_data(name):
    settings = task(name, train_pool_size=3, rule_based_opponents=3).settings
    assert type(settings).read(json.loads(json.dumps(settings.model_dump()))) == settings


def test_kinds_give_held_out_cooks_a_label():
    for labels, classes, held_out in (("identity", 18, [-1] * 9), ("kind", 9, list(range(9)))):
        game = task("Overcooked", peer_labels=labels)
        assert game.spec.label_sizes == (classes,)
        assert game.make(game.pools.eval, 9).observe().labels[:, 0].tolist() == held_out
    with pytest.raises(UserError, match="have no kinds"):
        task("KuhnPoker", peer_labels="kind")


def test_drawn_cooks_cycle_through_the_dishes_with_uniform_habits():
    peers = parameters(task("Overcooked", train_pool_size=900).pools.train)
    assert [peer["likes"] for peer in peers] == list(Kitchen.load("divided").recipes) * 100
    for habit, top in (("sideways", 1), ("noise", 0.1)):
        quantiles = np.quantile([peer[habit] / top for peer in peers], [0, 0.5, 1])
        np.testing.assert_allclose(quantiles, [0, 0.5, 1], atol=0.05)


def test_p_scales_sideways_alone():
    whole, scaled = (parameters(task("Overcooked", p=p).pools.train) for p in (1, 0.25))
    assert scaled == [peer | {"sideways": peer["sideways"] / 4} for peer in whole]


def test_pool_split_dishes_holds_whole_dishes_out():
    pools = task("Overcooked", pool_split="dishes").pools
    liked = [dishes(pool) for pool in (pools.train, pools.validation, pools.eval)]
    assert list(map(len, liked)) == [5, 2, 2]
    assert len(set().union(*liked)) == 9


def test_recipe_type_full_adds_the_kitchens_other_dishes():
    recipes = [["tomato", "onion"], ["tomato"], ["tomato", "lettuce"]]
    kitchen = Kitchen.load("divided").model_dump() | {"recipes": recipes}
    cross, full = (
        dishes(task("Overcooked", env_config=kitchen, recipe_type=kind).pools.train)
        for kind in ("cross", "full")
    )
    assert (cross, full) == ({frozenset(recipes[0])}, set(map(frozenset, recipes)))
    for options, message in (
        ({"recipe_type": "full"}, "needs a kitchen with more recipes"),
        ({"env_config": kitchen | {"recipes": recipes[1:]}}, "use --recipe-type full"),
        ({"env_config": kitchen, "pool_split": "dishes"}, "three recipes or more"),
    ):
        with pytest.raises(UserError, match=message):
            task("Overcooked", **options)
