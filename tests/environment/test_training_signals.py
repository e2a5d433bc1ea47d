"""Overcooked's advice and Kuhn poker's luck, which serve training alone."""

import numpy as np
import pytest
import torch

from environment import Peer, PeerSet, PeerSpec
from environment.kuhn import analysis
from environment.kuhn.game import KuhnPoker
from environment.kuhn.regret import regrets
from environment.overcooked.advice import advise
from tests.environment.kitchens import DOWN, TINY, UP, WAIT, WHOLE_DISH, open_kitchen, play, prepare
from tests.environment.tasks import play_randomly, task

NONE = -1
TOMATO_AND_ONION, TOMATO_AND_CARROT = 3, 10


def advice_during(moves, desire, **changes):
    env = open_kitchen(TINY | changes)
    env.game.state.desire[:] = desire
    return play(env, moves)["advice"]


def test_the_advice_is_the_shortest_way_to_the_dish():
    assert advice_during(WHOLE_DISH, TOMATO_AND_ONION) == [ego for ego, _ in WHOLE_DISH]


def test_there_is_no_advice_without_a_dish_or_on_the_way_to_another():
    assert set(advice_during(WHOLE_DISH, desire=63)) == {NONE}
    changes = {
        "items": [*TINY["items"], {"kind": "carrot", "x": 4, "y": 2}],
        "recipes": [["tomato", "onion"], ["tomato", "carrot"]],
    }
    with_an_onion = advice_during(prepare(DOWN) + prepare(UP), TOMATO_AND_CARROT, **changes)
    assert with_an_onion == [UP, UP] + [NONE] * 14


@pytest.mark.parametrize("kitchen", ["divided", "open"])
def test_a_cook_that_follows_the_advice_serves_every_peer(kitchen):
    game = task("Overcooked", env_config=kitchen)
    env, rows = game.make(game.pools.train, 180), np.arange(180)
    successes = episodes = 0
    for _ in range(80):
        told = advise(env.game.layout, env.game.state, env.game.distance, rows < 0, rows)
        step = env.step(torch.from_numpy(told.clip(WAIT))[:, None])
        successes += step.signals["success"].sum()
        episodes += step.done.sum()
    assert successes / episodes > (0.97 if kitchen == "divided" else 0.5)


@pytest.mark.parametrize(("action", "silent_steps"), [(WAIT, [40]), (DOWN, range(2, 12))])
def test_the_advice_of_a_period_begins_after_a_look_or_the_first_episode(action, silent_steps):
    game = task("Overcooked")
    env = game.make(game.pools.train, 18, period_episodes=2)
    steps = [env.step(torch.full((18, 1), action)) for _ in range(160)]
    for period in torch.stack([step.signals["advice"] for step in steps]).split(80):
        is_silent = period == NONE
        assert set(is_silent.sum(0).tolist()) <= set(silent_steps)
        assert (is_silent[:-1] >= is_silent[1:]).all()


def test_the_other_advice_first_leads_to_the_key_point_and_waits():
    game = task("Overcooked")
    env = game.make(game.pools.train, 90, period_episodes=2)
    seen = {(False, DOWN): 0, (True, WAIT): 0}
    for _ in range(60):
        is_there = env.game.layout.key_point[env.game.state.cook[:, 0]].tolist()
        signals = env.step(torch.full((90, 1), DOWN)).signals
        for there, plain, other in zip(is_there, signals["advice"], signals["advice_with_look"]):
            if plain == NONE:
                seen[there, int(other)] += 1
            else:
                assert other == plain
    assert all(seen.values())


def test_regrets_by_hand():
    regret = regrets(analysis.peer_strategy({"bluff": 0.5, "call": 0.25}))
    # A J loses 1 by checking, and by betting 2 to a K and, a time in four, to a Q: -0.875.
    assert regret[0, 0].tolist() == pytest.approx([0.125, 0])
    # A bet that a Q faces is a bluff one time in three, so a call is worth -2/3 and a fold -1.
    assert regret[1, 1].tolist() == pytest.approx([1 / 3, 0])


def test_a_strategys_regrets_add_up_to_its_gap_to_the_best_response():
    ego, peer = np.random.default_rng(0).random((2, 50, 3, 2))
    each = (regrets(peer) * np.stack([1 - ego, ego], -1)).sum(-1)
    faces_a_bet = (1 - ego[..., 0]) * (peer[..., 0] @ (1 - np.eye(3)) / 2)
    total = (each[..., 0] + faces_a_bet * each[..., 1]).mean(-1)
    gap = analysis.best_response(peer)[1] - analysis.expected_value(ego, peer)
    assert total == pytest.approx(gap)


def test_reward_less_luck_is_the_exact_value_less_the_best_responses():
    game = task("KuhnPoker", allow_all_opponents=True, train_pool_size=2)
    steps = play_randomly(game.make(game.pools.train, 4000), 200)
    paid = sum(step.reward - step.signals["luck"] for step in steps).view(-1, 2).sum(0)
    hands = sum(step.done.long() for step in steps).view(-1, 2).sum(0)
    peers = analysis.pool_strategies(game.pools.train)
    exact = analysis.expected_value(np.full((3, 2), 0.5), peers) - analysis.best_response(peers)[1]
    assert (paid / hands).tolist() == pytest.approx(exact.tolist(), abs=0.005)


def test_no_luck_is_known_against_another_kind_of_peer():
    class Caller(Peer):
        def act(self, rows):
            return np.ones(len(rows), np.int64)

    game = task("KuhnPoker")
    pool = [game.pools.train[0], PeerSet((PeerSpec(Caller, {}, "calls"),))]
    env = game.make(pool, 8, matchmaker=lambda rows, before, episode: 1 - before)
    for _ in range(4):
        is_scripted = env.observe().peer_id == 0
        luck = env.step(torch.ones(8, 1, dtype=torch.long)).signals["luck"]
        assert luck[is_scripted].all() and not luck[~is_scripted].any()


def test_advice_comes_from_the_egos_move_alone(monkeypatch):
    real = KuhnPoker.step

    def step(self, rows, actions):
        is_egos = self.to_move(rows)[:, 0]
        outcome = real(self, rows, actions)
        outcome.signals["advice"] = np.where(is_egos, 1, NONE)
        return outcome

    monkeypatch.setattr(KuhnPoker, "signals", ("luck", "advice", "advice_never_given"))
    monkeypatch.setattr(KuhnPoker, "step", step)
    game = task("KuhnPoker")
    for each in play_randomly(game.make(game.pools.train, 8), 4):
        assert (each.signals["advice"] == 1).all()
        assert (each.signals["advice_never_given"] == NONE).all()


def test_a_game_restores_a_state_that_lacks_its_newer_parts():
    game = task("Overcooked")
    env, other = (game.make(game.pools.train, 3, seed) for seed in (0, 1))
    state = env.state_dict()
    del state["game"]["teacher_is_silent"]
    other.load_state_dict(state)
    assert torch.equal(other.observe().obs, env.observe().obs)
