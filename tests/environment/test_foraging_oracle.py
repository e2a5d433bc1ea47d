"""Foraging against its makers' package."""

import numpy as np
import pytest
from lbforaging.foraging import ForagingEnv

from environment.foraging import Foraging
from tests.environment.tasks import ROW

OPTIONS = [
    {},
    {"coop": False, "grid_size": 8, "sight": 2},
    {"grid_size": 6, "max_player_level": 3},
    {"num_players": 3, "grid_size": 9, "num_foods": 2, "sight": 1, "horizon": 70},
    {"num_players": 5, "grid_size": 5, "num_foods": 2, "coop": False},
    {"coop": False, "grid_size": 20, "num_foods": 4, "ego_sight": 4},
]


def oracle_of(settings):
    return ForagingEnv(
        players=settings.num_players,
        min_player_level=1,
        max_player_level=settings.max_player_level,
        min_food_level=1,
        max_food_level=None,
        field_size=(settings.grid_size,) * 2,
        max_num_food=settings.num_foods,
        sight=settings.sight or settings.grid_size,
        max_episode_steps=settings.horizon,
        force_coop=settings.coop,
    )


def state_of(oracle):
    return {
        "players": [[*player.position, player.level] for player in oracle.players],
        "foods": [[y, x, oracle.field[y, x]] for y, x in np.argwhere(oracle.field)],
    }


def greedy(player, food, random):
    dy, dx = food[0] - player[0], food[1] - player[1]
    if abs(dy) + abs(dx) == 1:
        return 5
    return 1 + (dy > 0) if random.random() * (abs(dy) + abs(dx)) < abs(dy) else 3 + (dx > 0)


def assert_same(game, oracle, observations):
    foods = [food for food in game.state.foods[0].tolist() if food[2]]
    assert {"players": game.state.players[0].tolist(), "foods": foods} == state_of(oracle)
    expected = [obs.tolist() for obs in observations]
    if ego_sight := game.settings.ego_sight:
        sight, oracle.sight = oracle.sight, ego_sight
        expected[0], oracle.sight = oracle.test_make_gym_obs()[0].tolist(), sight
    assert [game.observe(ROW, seat)[0].tolist() for seat in range(len(game.seats))] == expected


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_random_and_greedy_play_agree_step_for_step(options, episodes=12):
    settings = Foraging.Settings.read(options)
    game, oracle, random = Foraging(settings, 1, 0), oracle_of(settings), np.random.default_rng(0)
    assert game.seats[0].observation_space == oracle.observation_space[0]
    endings = set()
    for episode in range(episodes):
        observations, _ = oracle.reset(seed=episode)
        game.start_from(0, state_of(oracle))
        assert_same(game, oracle, observations)
        noise, done = (1, 0.3, 0.1)[episode % 3], False
        while not done:
            state = state_of(oracle)
            actions = [
                random.integers(6)
                if random.random() < noise
                else greedy(player, state["foods"][0], random)
                for player in state["players"]
            ]
            observations, rewards, done, _, _ = oracle.step(actions)
            outcome = game.step(ROW, [np.array([action]) for action in actions])
            assert_same(game, oracle, observations)
            assert outcome.reward[0].tolist() == rewards
            # The oracle calls running out of time a termination too.
            is_bare = not oracle.field.any()
            assert (outcome.terminated[0], outcome.truncated[0]) == (is_bare, done and not is_bare)
            assert outcome.signals["success"][0] == is_bare
        endings.add(is_bare)
    assert endings == {True, False}


def test_starts_are_spread_as_the_oracles_are():
    settings = Foraging.Settings.read({"coop": False})
    game, oracle = Foraging(settings, 20_000, 0), oracle_of(settings)
    game.reset(np.arange(game.num_envs))
    states = []
    for seed in range(1500):
        oracle.reset(seed=seed)
        states.append(state_of(oracle))
    for name in ("players", "foods"):
        theirs = np.concatenate([state[name] for state in states])
        ours = getattr(game.state, name).reshape(-1, 3)
        for own, expected in zip(ours[ours[:, 2] > 0].T, theirs.T):
            shares = [np.bincount(values, minlength=7) / len(values) for values in (own, expected)]
            np.testing.assert_allclose(*shares, atol=0.025)
