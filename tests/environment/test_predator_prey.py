import itertools
import math

import numpy as np
import pytest
import torch

import environment
from environment import UserError
from environment.predator_prey.pools import peer_set
from tests.environment.tasks import ROW, play_randomly, task

APART = [(0, 0), (0.5, 0), (0, 0.3), (0.5, -0.4)]
TOUCHING = [(0, 0), (0.5, 0), (0, 0.124), (0.5, -0.4)]
# The first prey is pushed off with a force of 0.1 softplus(1), and so is the predator.
GAP = 0.124 + 2 * 0.001 * math.log(1 + math.e)


def start(agents, **options):
    env = environment.parallel_env("MPE", **options)
    env.reset(options={"state": {"agents": agents, "obstacles": [(5, 5), (-5, 5)]}})
    return env


def step(env, *actions):
    _, rewards, terminated, truncated, info = env.step(dict(zip(env.agents, actions or [0] * 4)))
    ended = terminated["predator_0"], truncated["predator_0"]
    return list(rewards.values()), ended, info["predator_0"]


def test_shaped_rewards_by_hand():
    rewards, _, _ = step(start(APART))
    prey = [0.1 * (0.3 + math.hypot(0.5, 0.3)), 0.1 * (0.4 + math.hypot(0.5, 0.4))]
    assert rewards == pytest.approx([-0.07, -0.07, *prey])
    assert step(start(APART, shaped_reward=False))[0] == [0] * 4


@pytest.mark.parametrize(
    ("place", "penalty"),
    [((0.89, 0), 0), ((-0.95, 0.92), 0.7), ((0, 1.5), math.e), ((-900, 0), 10)],
)
def test_prey_pay_for_leaving_the_field(place, penalty):
    rewards, _, _ = step(start([*APART[:3], place], shaped_reward=False))
    assert rewards == pytest.approx([0, 0, 0, -penalty])


def test_contact_pushes_both_bodies_apart():
    env = start(TOUCHING)
    step(env)
    assert env.game.state.position[0, 2, 1] - env.game.state.position[0, 0, 1] == pytest.approx(GAP)


@pytest.mark.parametrize(("once", "second_catch"), [(True, 0), (False, 10)])
def test_collide_reward_pays_for_each_catch(once, second_catch):
    # Bodies on one spot are not pushed apart, so they go on touching.
    agents = [(0, 0), (0, 0), (0, 0), (0.5, 0)]
    env = start(agents, collide_reward=True, shaped_reward=False, collide_reward_once=once)
    assert step(env)[0] == [10, 10, -20, 0]
    assert step(env)[0] == [second_catch, second_catch, -20, 0]


@pytest.mark.parametrize("once", [True, False])
def test_prey_stay_caught_only_with_collide_reward_once(once):
    env = start([(0, 0), (0.5, 0), (0, 0), (0.5, -0.4)], collide_reward_once=once)
    assert step(env)[1] == (False, False)
    env.game.state.position[0, 2:4] = (0, 0.3), (0.5, 0)
    rewards, ended, info = step(env)
    assert rewards[0] == pytest.approx(0 if once else -0.03)
    assert ended == (once, False)
    assert info["success"] == once


def test_horizon():
    env = start(APART, horizon=3)
    assert [step(env)[1] for _ in range(3)] == [(False, False), (False, False), (False, True)]
    assert task("MPE", horizon=3).spec.horizon == 3


@pytest.mark.parametrize(
    ("radius", "flags"), [(0.2, [0, 0, 0]), (0.35, [0, 1, 0]), ("inf", [1, 1, 1])]
)
def test_obs_radius(radius, flags):
    assert start(APART, obs_radius=radius).observe("predator_0")[22:25].tolist() == flags


def test_a_tower_shows_everything_and_is_the_key_point():
    agents = [(0.9, 1), *APART[1:]]
    env = start(agents)
    assert env.observe("predator_0")[[*range(4, 10), 22, 23, 24]].all()
    assert step(env)[2]["key_point"]
    assert not step(start([APART[0], (0.9, 1), *APART[2:]]))[2]["key_point"]

    bare = start(agents, watch_tower=False)
    np.testing.assert_allclose(bare.observe("predator_0"), [0, 0, 0.9, 1] + [0] * 21)
    assert "key_point" not in step(bare)[2]


def test_init_radius_moves_the_agents_and_not_the_obstacles():
    game = task("MPE", init_radius=0.25)
    position = game.make(game.pools.train, 500).game.state.position
    for bodies, reach in ((position[:, :4], 0.25), (position[:, 4:6], 0.9)):
        assert (bodies.min(), bodies.max()) == pytest.approx((-reach, reach), abs=0.01)


@pytest.mark.parametrize(
    ("place", "action"), [((1.2, 1.1), 2), ((-1.2, 0), 1), ((1.1, 1.2), 4), ((0, -1.01), 3)]
)
def test_peers_return_along_their_worst_axis(place, action):
    env = start([(0, 0), place, place, (9, 9)])
    for seat, spec in enumerate(peer_set(1, [1, 3]).peers[:2], 1):
        assert spec.player(env.game, seat, [spec.parameters], 0).act(ROW) == action


def test_shuffle_agents_permutes_observations_labels_and_peer_views_once_a_period():
    game = task("MPE", shuffle_agents=True, obs_radius="inf", horizon=2, init_radius=50)
    names = game.spec.label_names
    assert names[0] == names[1] == names[2]
    assert len(names[0]) == 6
    env = game.make(game.pools.train, 64, period_episodes=2, watch="all")
    orders = []
    for t in range(5):
        now, order = env.observe(), env.game.peer_order.copy()
        position = env.game.state.position.copy()
        peer_obs = play_randomly(env, 1, seed=t)[0].peers.obs.reshape(64, 3, 37)
        for row in range(64):
            others = position[row, 1 + order[row]]
            offsets = (others - position[row, 0]).ravel()
            np.testing.assert_allclose(now.obs[row, 25:31], offsets, rtol=1e-6)
            np.testing.assert_allclose(peer_obs[row, :, 2:4], others, rtol=1e-6)
            peers = game.pools.train[row % 16].peers
            identities = [peers[seat].identity for seat in order[row]]
            assert [names[0][label] for label in now.labels[row]] == identities
        orders.append(order)
    assert {*map(tuple, orders[0])} == {*itertools.permutations(range(3))}
    assert [(order == orders[0]).all() for order in orders] == [True] * 4 + [False]


def test_each_seat_has_its_own_labels_and_held_out_paths_have_none():
    game = task("MPE")
    assert game.spec.label_sizes == (2, 4, 4)
    assert game.pools.train[0].name == "chases prey 1; path 5; path 1"
    labels = game.make(game.pools.eval, 24).observe().labels
    assert torch.all(labels[:, 0] >= 0)
    assert torch.all(labels[:, 1:] == -1)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("separate", [True, False])
def test_separate_patterns(seed, separate):
    pools = task("MPE", pool_seed=seed, separate_patterns=separate).pools
    parities = [
        {prey.parameters["path"] % 2 for cast in pool for prey in cast.peers[1:]}
        for pool in (pools.train, pools.validation, pools.eval)
    ]
    assert parities == ([{1}, {1}, {0}] if separate else [{0, 1}] * 3)
    casts = [*pools.train, *pools.validation, *pools.eval]
    assert len({cast.name for cast in casts}) == 48
    assert all(cast.peers[1] != cast.peers[2] for cast in casts)


def test_the_papers_flags_are_the_defaults():
    flags = {"scenario": "simple_tag_multi_partial", "num-agents": "4", "num-good-agents": "2"}
    flags |= {"obs-radius": "0.2", "horizon": "50", "shaped-reward": True, "watch-tower": True}
    flags |= {"collide-reward-once": True, "separate-patterns": True}
    assert task("MPE", **flags).settings.changed() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "simple_spread"}, "--scenario.*simple_tag_multi_partial"),
        ({"num_agents": 5}, "Only --num-agents 4"),
        ({"num_good_agents": 1}, "--num-good-agents 2"),
        ({"obs_radius": -1}, "--obs-radius"),
        ({"obs_radius": "nan"}, "--obs-radius"),
        ({"init_radius": 0}, "--init-radius"),
        ({"horizon": 0}, "--horizon"),
        ({"train_pool_size": 17}, "17 plus --validation-pool-size 8 is more than the 24"),
        ({"eval_pool_size": 25}, "--eval-pool-size 25 is more than the 24"),
        ({"train_pool_size": 81, "separate_patterns": False}, "more than the 112"),
    ],
)
def test_unsupported_values_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        task("MPE", **options)
