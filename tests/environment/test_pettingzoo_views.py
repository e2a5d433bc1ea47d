import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

from environment import UserError, aec_env, parallel_env
from tests.environment.tasks import CARD_GAMES, GAME_NAMES

# Advice on style, such as infinite bounds and a missing render method.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")

SIMULTANEOUS = [
    ("Overcooked", {}),
    ("Overcooked", {"env_config": "open", "obs_type": "grid"}),
    ("OvercookedAI", {"horizon": 30}),
    ("OvercookedAI", {"layout": "counter_circuit", "obs_type": "features", "horizon": 30}),
    ("MPE", {}),
    ("MPE", {"shuffle_agents": True, "watch_tower": False}),
    ("Foraging", {}),
    ("Foraging", {"num_players": 3, "sight": 2, "rule_set": "jumanji"}),
]
IN_TURNS = [("KuhnPoker", {}), ("LeducPoker", {}), ("Hanabi", {}), ("Hanabi", {"variant": "full"})]


@pytest.mark.parametrize(("name", "options"), SIMULTANEOUS)
def test_parallel_api_and_seeds(name, options):
    parallel_api_test(parallel_env(name, **options), num_cycles=100)
    parallel_seed_test(lambda: parallel_env(name, **options))


@pytest.mark.parametrize(("name", "options"), SIMULTANEOUS + IN_TURNS)
def test_aec_api_and_seeds(name, options):
    api_test(aec_env(name, **options), num_cycles=100)
    seed_test(lambda: aec_env(name, **options))


def test_both_views_play_the_same_game():
    together, in_turns = parallel_env("MPE", horizon=5), aec_env("MPE", horizon=5)
    obs, _ = together.reset(seed=3)
    in_turns.reset(seed=3)
    rewards = dict.fromkeys(together.agents, 0)
    for actions in [*np.random.default_rng(0).integers(5, size=(5, 4)), [None] * 4]:
        for agent, action in zip(together.possible_agents, actions):
            assert in_turns.agent_selection == agent
            seen, reward, _, truncated, _ = in_turns.last()
            np.testing.assert_array_equal(seen, obs[agent])
            assert (reward, truncated) == (rewards[agent], action is None)
            in_turns.step(action)
        if together.agents:
            obs, rewards, *_ = together.step(dict(zip(together.agents, actions)))
    assert in_turns.agents == []


@pytest.mark.parametrize("name", GAME_NAMES + CARD_GAMES)
def test_a_seed_decides_the_episodes_and_keeps_the_game_object(name):
    env = aec_env(name)
    game = env.game

    def openings(seed):
        seen = []
        for episode in range(12):
            env.reset(seed=None if episode else seed)
            seen.append(env.last()[0].tolist())
        return seen

    assert openings(1) == openings(1) != openings(2)
    assert env.game is game


def test_mistakes_name_their_cause():
    with pytest.raises(UserError, match="aec_env"):
        parallel_env("KuhnPoker")
    with pytest.raises(UserError, match="Did you mean KuhnPoker"):
        aec_env("KunhPoker")
    with pytest.raises(UserError, match="Did you mean obs_radius"):
        parallel_env("MPE", obs_radios=1)
    poker, kitchen = aec_env("KuhnPoker"), parallel_env("Overcooked")
    for env, action in ((poker, 2), (kitchen, {"cook_0": 0})):
        with pytest.raises(UserError, match="call reset"):
            env.step(action)
        env.reset()
        with pytest.raises(UserError, match="needs an action in Discrete"):
            env.step(action)


def test_cards_can_be_named():
    env = aec_env("KuhnPoker")
    env.reset(options={"state": {"cards": ["K", "J"]}})
    assert env.game.cards.tolist() == [[2, 0]]


@pytest.mark.parametrize(
    ("name", "state", "message"),
    [
        ("KuhnPoker", {"cards": [1, "Q"]}, "two different cards"),
        ("KuhnPoker", {"cards": [0, 3]}, "two different cards"),
        ("KuhnPoker", None, "two different cards"),
        ("LeducPoker", {"cards": ["K", "K", 2]}, "not all alike"),
        ("LeducPoker", {"cards": [0, 1]}, "and the public one"),
        ("Hanabi", {"deck": ["R5", "R5"]}, "cards that the deck has"),
        ("Hanabi", {"deck": ["G1"]}, "from R1 to Y5"),
        ("MPE", {"agents": [(0, 0)] * 3}, "`agents`: 4 pairs"),
        ("MPE", {"agents": [(0, float("nan"))] * 4}, "`agents`: 4 pairs"),
        ("MPE", {"agents": [(0, 0)] * 4}, "`obstacles`: 2 pairs"),
        ("Overcooked", {"cooks": [(0, 0), (4, 4)], "items": []}, r"\[0, 0\] is not floor"),
        ("Overcooked", {"cooks": [(1, 1), (4, 4)], "items": []}, "these items: plate"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(name, state, message):
    with pytest.raises(UserError, match=message):
        aec_env(name).reset(options={"state": state})
