"""Hanabi and Leduc poker beside OpenSpiel's, which is dealt the same cards."""

import functools

import numpy as np
import pyspiel
import pytest

from environment import GAMES
from environment.hanabi import state as hanabi
from environment.hanabi.conventions import decide
from environment.leduc import analysis
from environment.leduc import rules as leduc
from environment.leduc.peer import pool_strategies

HANABI = {
    "small": {"colors": 2, "hand_size": 2, "max_information_tokens": 3, "max_life_tokens": 1},
    "full": {},
}


def new_game(name, num_envs, **options):
    game, rows = GAMES[name](GAMES[name].Settings.read(options), num_envs, 0), np.arange(num_envs)
    game.reset(rows)
    return game, rows


def random_legal(mask, random):
    return (mask * random.random(mask.shape)).argmax(1)


def play_beside(game, oracles, deal, compare, choose):
    """Every row to its end. `deal(row, oracle)` is the next chance action."""
    rows, totals = np.arange(game.num_envs), np.zeros((game.num_envs, 2))
    is_over, moves = np.zeros(len(rows), bool), np.zeros((len(rows), 2), int)
    while len(rows):
        to_move = game.to_move(rows)
        masks = np.stack([game.action_mask(rows, seat) for seat in range(2)], 1)
        obs = np.stack([game.observe(rows, seat) for seat in range(2)], 1)
        for at, row in enumerate(rows):
            oracle = oracles[row]
            while oracle.is_chance_node():
                oracle.apply_action(deal(row, oracle))
            assert is_over[row] == oracle.is_terminal()
            assert totals[row].tolist() == oracle.returns()
            for seat in range(2):
                assert to_move[at, seat] == (oracle.current_player() == seat)
                assert np.flatnonzero(masks[at, seat]).tolist() == oracle.legal_actions(seat)
            compare(row, oracle, obs[at])
        going = ~is_over[rows]
        rows, to_move = rows[going], to_move[going]
        actions = choose(rows, masks[going].any(1))
        # What a waiting seat gives must not matter.
        outcome = game.step(rows, [np.where(to_move[:, seat], actions, 1) for seat in range(2)])
        assert not outcome.truncated.any()
        totals[rows] += outcome.reward
        moves[rows] += to_move
        is_over[rows] = outcome.terminated
        for row, action in zip(rows, actions):
            oracles[row].apply_action(action)
    assert moves.max() <= game.horizon
    return totals[:, 0], moves


@pytest.mark.parametrize(("variant", "size"), [("small", 240), ("full", 48)])
def test_hanabi_agrees_step_for_step(variant, size):
    game, _ = new_game("Hanabi", size, variant=variant)
    spiel, random = pyspiel.load_game("hanabi", HANABI[variant]), np.random.default_rng(0)
    decks, state, slots = game.state.deck.tolist(), game.state, game.rules.hand_size

    def compare(row, oracle, obs):
        for seat in range(2):
            assert obs[seat].tolist() == oracle.observation_tensor(seat)
        # Between them, the two observations hold the rest of the state.
        held = [line[:2] for line in str(oracle).splitlines() if "||" in line]
        cards = state.hands[row, ..., hanabi.CARD].ravel()
        assert [hanabi.card_name(card) for card in cards if card != hanabi.NONE] == held

    def choose(rows, mask):
        """Random play soon loses, so some rows never play a card, and some are scripted."""
        mask[rows % 4 == 1, slots : 2 * slots] = False
        actions = random_legal(mask, random)
        if len(rows):
            mover = state.board[rows[0], hanabi.MOVER]
            skilled = decide(game.rules, state, np.tile([2, 4, 0, 0], (len(rows), 1)), rows, mover)
            actions = np.where(rows % 4 >= 2, skilled, actions)
        return actions

    oracles = [spiel.new_initial_state() for _ in range(size)]
    scores, _ = play_beside(game, oracles, lambda row, _: decks[row].pop(0), compare, choose)
    assert (state.board[:, hanabi.LIVES] == 0).any()
    assert (state.board[:, hanabi.LAST_TURNS] == 0).any()
    assert (state.fireworks == hanabi.RANKS).any()
    assert variant == "full" or scores.max() == 10


LEDUC = pyspiel.load_game("leduc_poker")


def without_suits(oracle, seat):
    """Its information state, with one entry for each rank in place of two."""
    tensor = np.array(oracle.information_state_tensor(seat))
    return [*tensor[:2], *tensor[2:14].reshape(6, 2).sum(1), *tensor[14:]]


def test_leduc_agrees_step_for_step():
    game, _ = new_game("LeducPoker", 1500)
    random, nodes = np.random.default_rng(0), set()
    decks = [
        [2 * rank + deal[:at].count(rank) for at, rank in enumerate(deal)]
        for deal in game.cards.tolist()
    ]

    def compare(row, oracle, obs):
        node = leduc.NODES[game.node[row]]
        nodes.add(node)
        is_shown = oracle.is_terminal() and oracle.history()[-1] != leduc.FOLD
        for seat in range(2):
            assert obs[seat, :24].tolist() == without_suits(oracle, seat)
            assert obs[seat, 24:].tolist() == (is_shown * obs[1 - seat, 2:5]).tolist()
            if not oracle.is_terminal():
                assert list(node.stakes) == oracle.observation_tensor(seat)[-2:]

    oracles = [LEDUC.new_initial_state() for _ in decks]
    deal, choose = (lambda row, _: decks[row].pop(0)), (lambda _, mask: random_legal(mask, random))
    _, moves = play_beside(game, oracles, deal, compare, choose)
    assert nodes == set(leduc.NODES) and moves.max() == game.horizon


@functools.cache
def leduc_states():
    """For each of OpenSpiel's information states: the seat, our number for it, its actions."""
    numbers = {
        tuple(obs[:24]): number
        for seat, states in enumerate(analysis.STATES)
        for number, obs in enumerate(states.observations(seat).tolist())
    }
    found, waiting = {}, [LEDUC.new_initial_state()]
    while waiting:
        oracle = waiting.pop()
        waiting += [oracle.child(action) for action in oracle.legal_actions()]
        if (
            seat := oracle.current_player()
        ) >= 0 and oracle.information_state_string() not in found:
            number = numbers[tuple(without_suits(oracle, seat))]
            found[oracle.information_state_string()] = seat, number, oracle.legal_actions()
    return found


def leduc_policy(strategies):
    return {
        key: [(action, strategies[seat][number, action]) for action in legal]
        for key, (seat, number, legal) in leduc_states().items()
    }


def random_strategy(seat):
    weights = np.random.default_rng(seat).random((144, 3)) ** 3 * analysis.STATES[seat].legal
    return weights / weights.sum(1, keepdims=True)


def scripted_strategy(seat):
    return pool_strategies(new_game("LeducPoker", 1)[0].pools().eval, seat)[seat]


@pytest.mark.parametrize(
    ("strategy_of", "known"),
    [
        (analysis.uniform_strategy, pytest.approx(2.3736, abs=5e-5)),
        (analysis.nash_strategy, pytest.approx(0, abs=1e-3)),
        (random_strategy, None),
        (scripted_strategy, None),
    ],
)
def test_leducs_exact_values_are_open_spiels(strategy_of, known):
    strategies = [strategy_of(seat) for seat in range(2)]
    table, root = leduc_policy(strategies), LEDUC.new_initial_state()
    assert len(table) == 936
    exploitability = np.mean([analysis.exploitability(s, strategies[s]) for s in range(2)])
    assert exploitability == pytest.approx(pyspiel.exploitability(LEDUC, table), abs=1e-9)
    assert known is None or exploitability == known
    values = pyspiel.expected_returns(root, pyspiel.TabularPolicy(table), -1, True)
    for seat, (own, other) in enumerate((strategies, strategies[::-1])):
        assert analysis.expected_value(seat, own, other) == pytest.approx(values[seat])
        response, best = analysis.best_response(seat, other)
        assert best == pytest.approx(pyspiel.TabularBestResponse(LEDUC, seat, table).value(""))
        assert analysis.expected_value(seat, response, other) == pytest.approx(best)
        if strategy_of is analysis.nash_strategy:
            assert values[seat] == pytest.approx(analysis.GAME_VALUE[seat], abs=1e-4)
