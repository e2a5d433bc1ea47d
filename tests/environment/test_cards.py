"""The scripted peers and the signals of Hanabi and Leduc poker."""

import numpy as np
import pytest
import torch

from benchmarks.hanabi_conventions import scores
from environment import UserError, aec_env
from environment.hanabi import state as hanabi
from environment.hanabi.conventions import decide, encode
from environment.leduc import analysis
from environment.leduc.peer import peer_strategy, pool_strategies
from environment.leduc.rules import CALL, FOLD, RAISE
from tests.environment.tasks import ROW, play_randomly, task


@pytest.mark.parametrize("name", ["Hanabi", "LeducPoker"])
@pytest.mark.parametrize(("hold_out", "counts"), [(False, [49] * 3), (True, [28, 7, 14])])
def test_pairs_of_habits_can_be_held_out(name, hold_out, counts):
    pools = task(name, hold_out_pairs=hold_out).pools
    pairs = [
        {each.peers[0].kind for each in pool}
        for pool in (pools.train, pools.validation, pools.eval)
    ]
    assert list(map(len, pairs)) == counts and len(set().union(*pairs)) == 49


def test_the_deal_of_leduc_is_three_of_six_cards():
    game = task("LeducPoker").game_class(task("LeducPoker").settings, 60_000, 0)
    game.reset(np.arange(game.num_envs))
    shares = np.bincount(game.cards @ [9, 3, 1], minlength=27) / game.num_envs
    ways = [{1: 0, 2: 4, 3: 8}[len(set(deal))] for deal in np.ndindex(3, 3, 3)]
    assert shares == pytest.approx(np.array(ways) / 120, abs=0.004)


def test_a_style_goes_by_the_strength_of_the_hand():
    style = {"raises": [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]], "folds": [[0.5] * 3, [1, 0.5, 0]]}
    strategy, env = peer_strategy(style, 1), aec_env("LeducPoker")

    def chances(cards, *actions):
        env.reset(options={"state": {"cards": cards}})
        for action in actions:
            env.step(action)
        return strategy[analysis.STATES[1].number[env.game.node[0], *env.game.cards[0, 1:]]]

    assert chances("JKQ", CALL) == pytest.approx([0, 0.7, 0.3])
    assert chances("KJQ", RAISE) == pytest.approx([0.45, 0.45, 0.1])
    assert chances("KJJ", CALL, CALL, RAISE) == pytest.approx([0, 0.4, 0.6])
    assert chances("KQJ", CALL, CALL, RAISE) == pytest.approx([0.6, 0, 0.4])
    assert chances("JQK", CALL, CALL, CALL, RAISE, RAISE) == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize("seat", [0, 1])
def test_without_its_luck_a_hand_pays_what_it_gave_up_beside_the_best_response(seat):
    poker = task("LeducPoker", player_id=seat)
    pool = poker.pools.train[:2]
    peers, uniform = pool_strategies(pool, 1 - seat), analysis.uniform_strategy(seat)
    steps = play_randomly(poker.make(pool, 40_000), 4)
    done, reward, luck = (
        torch.stack(each).numpy()
        for each in zip(*((step.done, step.reward, step.signals["luck"]) for step in steps))
    )
    is_first_hand = done.cumsum(0) == done
    won, lucky = ((each * is_first_hand).sum(0).reshape(-1, 2).mean(0) for each in (reward, luck))
    assert won == pytest.approx(analysis.expected_value(seat, uniform, peers), abs=0.1)
    best = analysis.best_response(seat, peers)[1]
    assert won - lucky == pytest.approx(
        analysis.expected_value(seat, uniform, peers) - best, abs=0.05
    )


@pytest.mark.parametrize(
    ("meaning", "slot"),
    [
        ("play oldest", 0),
        ("play oldest touched", 1),
        ("play newest touched", 2),
        ("play untouched", 4),
        ("play newest", 4),
    ],
)
def test_one_hint_asks_for_another_card_in_each_convention(meaning, slot):
    env = aec_env("Hanabi", variant="full")
    deck = ["B3", "B3", "B4", "B4", "B5", "Y2", "R2", "R3", "G2", "W2"]
    env.reset(options={"state": {"deck": deck}})
    env.step(10)
    convention = encode(
        {"colour": meaning, "rank": "fact", "discards": "oldest", "prefers": "rank"}
    )[None]
    assert decide(env.game.rules, env.game.state, convention, ROW, 1) == 5 + slot


@pytest.mark.parametrize("variant", ["small", "full"])
def test_a_scripted_player_does_not_see_its_own_cards(variant):
    game = task("Hanabi", variant=variant)
    env = game.make(game.pools.train, 200)
    play_randomly(env, 3)
    game, rows = env.game, np.arange(200)
    before = decide(game.rules, game.state, game.convention, rows, 0)
    for cards in (game.state.hands[:, 0, :, hanabi.CARD], game.state.deck):
        cards[:] = np.roll(cards, 1, 0)
    assert (decide(game.rules, game.state, game.convention, rows, 0) == before).all()


def test_a_convention_serves_its_own_partner_best():
    pool = task("Hanabi").pools.eval[:14]
    table = scores("small", pool, pool, 40)
    assert table.diagonal().mean() > 5 and table[~np.eye(14, dtype=bool)].mean() < 2


@pytest.mark.parametrize("seat", [0, 1])
def test_advice_is_the_partners_convention_and_legal(seat):
    game = task("Hanabi", player_id=seat)
    env, rows = game.make(game.pools.train, 28), np.arange(28)
    conventions = np.stack([encode(each.peers[0].parameters) for each in game.pools.train])
    for seed in range(30):
        own, mask = (
            decide(env.game.rules, env.game.state, conventions, rows, seat),
            env.observe().mask,
        )
        assert play_randomly(env, 1, seed)[0].signals["advice"].tolist() == own.tolist()
        assert mask[rows, own].all()


def test_each_quirk_changes_some_choices():
    game = task("Hanabi")
    env, rows = game.make(game.pools.train, 490), np.arange(490)
    play_randomly(env, 4)
    rules, state, conventions = env.game.rules, env.game.state, env.game.convention
    for entry in (2, 3):
        other = conventions.copy()
        other[:, entry] ^= 1
        changed = decide(rules, state, other, rows, 0) != decide(rules, state, conventions, rows, 0)
        assert 0.01 < changed.mean() < 0.5


def test_a_seat_can_see_what_its_own_last_hint_touched():
    plain, env = aec_env("Hanabi"), aec_env("Hanabi", own_hint=True)
    for each in (plain, env):
        each.reset(seed=0, options={"state": {"deck": ["R1", "Y1", "R2", "Y3"]}})
    yellow, ones, discard = 5, 6, 0
    for action, own in ((yellow, "0100 0000"), (ones, "0100 0011"), (discard, "0000 0011")):
        plain.step(action)
        env.step(action)
        for agent, bits in zip(env.agents, own.split()):
            assert env.observe(agent).tolist() == [*plain.observe(agent), *map(int, bits)]


def test_the_last_life_forfeits_the_score():
    env = aec_env("Hanabi")
    env.reset(options={"state": {"deck": ["R1", "Y5", "Y1", "R4"]}})
    for action, reward, forfeit in ((2, 1, 0), (2, 1, 0), (2, -2, 2)):
        env.step(action)
        assert (env.rewards["player_0"], env.infos["player_0"]["forfeit"]) == (reward, forfeit)
    assert all(env.terminations.values())


def test_the_view_gives_masks_and_refuses_what_they_forbid():
    env = aec_env("LeducPoker")
    env.reset()
    assert [info["action_mask"].tolist() for info in env.infos.values()] == [[0, 1, 1], [0, 0, 0]]
    with pytest.raises(UserError, match=r"player_0 cannot take action 0 now. It may take \[1, 2\]"):
        env.step(FOLD)
    env.step(RAISE)
    env.step(RAISE)
    assert env.last()[-1]["action_mask"].tolist() == [1, 1, 0]
