"""Hanabi and Leduc poker beside OpenSpiel's, which is dealt the same cards."""

import numpy as np
import pyspiel
import pytest

from environment import GAMES
from environment.hanabi import state as hanabi
from environment.hanabi.conventions import decide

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
            skilled = decide(game.rules, state, np.tile([2, 4, 0], (len(rows), 1)), rows, mover)
            actions = np.where(rows % 4 >= 2, skilled, actions)
        return actions

    oracles = [spiel.new_initial_state() for _ in range(size)]
    scores, _ = play_beside(game, oracles, lambda row, _: decks[row].pop(0), compare, choose)
    assert (state.board[:, hanabi.LIVES] == 0).any()
    assert (state.board[:, hanabi.LAST_TURNS] == 0).any()
    assert (state.fireworks == hanabi.RANKS).any()
    assert variant == "full" or scores.max() == 10
