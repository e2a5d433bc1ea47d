import itertools

import numpy as np
import pyspiel
import pytest
import torch
from open_spiel.python.algorithms.best_response import BestResponsePolicy
from open_spiel.python.algorithms.expected_game_score import policy_value
from open_spiel.python.policy import TabularPolicy

import environment
from environment.kuhn import analysis
from environment.kuhn.pools import opponent
from tests.conformance import recorded_pools
from tests.environment.tasks import parameters, task

OPEN_SPIEL = pyspiel.load_game("kuhn_poker")
ENDINGS = {(0, 0): 2, (0, 1, 0): 3, (0, 1, 1): 4, (1, 0): 5, (1, 1): 6}
CHOICES = {"bluff": 0.3, "call": 0.6, "bet_queen": 0.2, "bet_king": 0.7}
CHOICES |= {"call_jack": 0.1, "call_king": 0.9}
PEER = np.array([[0.3, 0.1], [0.2, 0.6], [0.7, 0.9]])
EGO = np.array([[0.4, 0.25], [0.55, 0.5], [0.35, 0.8]])


def seen(stage, own, other=None):
    obs = np.zeros(13, np.float32)
    obs[[stage, 7 + own]] = 1
    if other is not None:
        obs[10 + other] = 1
    return obs


def open_spiel_policy(ego, peer):
    policy = TabularPolicy(OPEN_SPIEL)
    for card in range(3):
        for history, chance in zip(("", "pb", "p", "b"), (*ego[card], *peer[card])):
            policy.policy_for_key(f"{card}{history}")[:] = 1 - chance, chance
    return policy


def test_every_hand_pays_as_in_open_spiel_and_shows_what_it_should():
    env = environment.aec_env("KuhnPoker")
    for cards, moves in itertools.product(itertools.permutations(range(3), 2), ENDINGS):
        env.reset(options={"state": {"cards": cards}})
        reference = OPEN_SPIEL.new_initial_state().child(cards[0]).child(cards[1])
        for turn, move in enumerate(moves):
            seat = reference.current_player()
            assert env.agent_selection == f"player_{seat}"
            obs, reward, terminated, _, _ = env.last()
            np.testing.assert_array_equal(obs, seen(moves[turn - 1] if turn else 0, cards[seat]))
            assert (reward, terminated) == (0, False)
            env.step(move)
            reference.apply_action(move)
        assert list(env.rewards.values()) == reference.returns()
        assert all(env.terminations.values())
        for seat in range(2):
            shown = cards[1 - seat] if ENDINGS[moves] in (2, 4, 6) else None
            expected = seen(ENDINGS[moves], cards[seat], shown)
            np.testing.assert_array_equal(env.observe(f"player_{seat}"), expected)


def test_values_and_best_responses_agree_with_open_spiel():
    egos, peers = np.random.default_rng(0).random((2, 8, 3, 2))
    values = analysis.expected_value(egos[:, None], peers)
    responses, best = analysis.best_response(peers)
    np.testing.assert_allclose(analysis.expected_value(responses, peers), best)
    root = OPEN_SPIEL.new_initial_state()
    for number, peer in enumerate(peers):
        policy = open_spiel_policy(egos[3], peer)
        assert values[3, number] == pytest.approx(policy_value(root, [policy] * 2)[0])
        assert best[number] == pytest.approx(BestResponsePolicy(OPEN_SPIEL, 0, policy).value(root))


@pytest.mark.parametrize("bluff", [0, 0.2, 1 / 3])
def test_the_nash_strategy_cannot_be_exploited(bluff):
    policy = open_spiel_policy(analysis.nash_strategy(bluff), PEER)
    exploiter = BestResponsePolicy(OPEN_SPIEL, 1, policy)
    assert exploiter.value(OPEN_SPIEL.new_initial_state()) == pytest.approx(1 / 18)


def test_exploitability_is_open_spiels():
    exploiter = BestResponsePolicy(OPEN_SPIEL, 1, open_spiel_policy(EGO, PEER))
    best = exploiter.value(OPEN_SPIEL.new_initial_state())
    assert analysis.exploitability(EGO[:, 0], EGO[:, 1:]) == pytest.approx(best - 1 / 18)


def test_default_pools_and_their_best_responses_are_the_papers():
    for name, recorded in recorded_pools("KuhnPoker").items():
        pool = getattr(task("KuhnPoker").pools, name)
        returns = [peer.pop("best_response_return") for peer in recorded]
        assert parameters(pool) == recorded
        _, values = analysis.best_response(analysis.pool_strategies(pool))
        np.testing.assert_allclose(values, returns, atol=1e-12)


def test_reference_players_on_the_evaluation_pool():
    peers = analysis.pool_strategies(task("KuhnPoker").pools.eval)
    np.testing.assert_allclose(analysis.expected_value(analysis.nash_strategy(), peers), -1 / 18)
    fixed, value = analysis.best_fixed_strategy(peers)
    assert value == pytest.approx(0.021, abs=5e-4)
    assert analysis.expected_value(fixed, peers).mean() == pytest.approx(value)
    assert analysis.best_response(peers)[1].mean() == pytest.approx(0.077, abs=5e-4)


def test_decision_observations_are_by_card_then_stage():
    expected = [[seen(stage, card) for stage in range(2)] for card in range(3)]
    np.testing.assert_array_equal(analysis.decision_observations(), expected)


def test_hand_likelihoods_by_hand():
    hands = {
        (2, 2, 0): 0.7 / 2,  # A J checked.
        (3, 1, None): (0.3 + 0.7) / 2,  # A J or a K bet.
        (4, 0, 1): 0.2 / 2,  # A Q bet.
        (5, 2, None): (0.9 + 0.4) / 2,  # A J or a Q folded.
        (6, 1, 2): 0.9 / 2,  # A K called.
    }
    final_obs = np.array([seen(*hand) for hand in hands])
    likelihood = analysis.hand_likelihood(final_obs[:, None], np.stack([PEER, PEER * 0]))
    np.testing.assert_allclose(likelihood[:, 0], list(hands.values()))
    np.testing.assert_allclose(likelihood[:, 1], [0.5, 0, 0, 1, 0])


def test_played_hands_follow_the_exact_value_and_likelihood():
    env = task("KuhnPoker").make([opponent(CHOICES, "test")], 4000)
    random, obs = np.random.default_rng(0), env.observe().obs.numpy()
    finals, rewards = [], []
    for _ in range(40):
        chance = EGO[obs[:, 7:10].argmax(1), obs[:, :7].argmax(1)]
        step = env.step(torch.from_numpy(random.random((4000, 1)) < chance[:, None]).long())
        assert not step.reward[~step.done].any()
        finals.append(step.final.obs[step.done].numpy())
        rewards.append(step.reward[step.done].numpy())
        obs = step.next.obs.numpy()
    assert np.hstack(rewards).mean() == pytest.approx(analysis.expected_value(EGO, PEER), abs=0.015)
    hands, counts = np.unique(np.vstack(finals), axis=0, return_counts=True)
    bet, call = EGO[hands[:, 7:10].argmax(1)].T
    own_part = np.stack([1 - bet, (1 - bet) * (1 - call), (1 - bet) * call, bet, bet], 1)
    expected = (own_part * hands[:, 2:7]).sum(1) / 3 * analysis.hand_likelihood(hands, PEER)
    assert expected.sum() == pytest.approx(1)
    np.testing.assert_allclose(counts / counts.sum(), expected, atol=0.003)


def test_only_allow_all_opponents_draws_dominated_choices():
    sound = analysis.pool_strategies(task("KuhnPoker").pools.validation).reshape(10, 6)
    assert (sound[:, [1, 2, 4, 5]] == [0, 0, 1, 1]).all()
    pools = task("KuhnPoker", allow_all_opponents=True).pools
    for pool in (pools.train, pools.validation, pools.eval):
        assert len(np.unique(analysis.pool_strategies(pool))) == 6 * len(pool)


def test_spec():
    spec = task("KuhnPoker").spec
    assert (spec.one_hot_blocks, spec.horizon, spec.signals) == ((7, 3, 3), 2, ("luck",))
    assert spec.label_sizes == (40,)
