import numpy as np
import pytest

from benchmarks.foraging_conventions import EGOS, score
from environment import UserError
from environment.foraging import Foraging
from environment.foraging.conventions import RANKINGS, TIE_BREAK
from environment.foraging.peer import Forager
from environment.foraging.state import DOWN, LEFT, LOAD, RIGHT, UP, WAIT
from tests.environment.tasks import ROW, parameters, play_randomly, task

JUMANJI = {"rule_set": "jumanji"}


def started(players, foods, **options):
    game = Foraging(Foraging.Settings.read({"num_players": len(players)} | options), 1, 0)
    game.start_from(0, {"players": players, "foods": foods})
    return game


def drawn(**options):
    game = Foraging(Foraging.Settings.read(options), 2000, 0)
    game.reset(np.arange(2000))
    return game.state.players, game.state.foods


def step(game, *actions):
    return game.step(ROW, [np.array([action]) for action in actions])


def seen(game, seat=0):
    return game.observe(ROW, seat).reshape(-1, 3).tolist()


def forager(game, prefers, **others):
    traits = {"prefers": prefers, "commits": True, "patience": None, "noise": 0} | others
    return Forager(game, 1, [traits], 0)


def play(game, peer, ego_actions):
    """The peer's actions."""
    actions = []
    for action in ego_actions:
        actions.append(peer.act(ROW)[0])
        step(game, action, actions[-1])
    return actions


def gaps(first, second):
    return np.abs(first[:, :, None, :2] - second[:, None, :, :2]).sum(-1)


@pytest.mark.parametrize(("shared", "rewards"), [(False, [1 / 4, 1 / 2]), (True, [3 / 8, 3 / 8])])
def test_loaders_share_a_food_by_their_levels(shared, rewards):
    game = started([[1, 0, 1], [0, 1, 2]], [[1, 1, 3], [4, 4, 1]], shared_reward=shared)
    assert not step(game, WAIT, LOAD).reward.any()
    assert step(game, LOAD, LOAD).reward[0].tolist() == rewards


@pytest.mark.parametrize(
    ("actions", "lbforaging", "jumanji"),
    [
        ((RIGHT, LEFT, WAIT), [1, 0, 3], [0, 1, 3]),
        ((RIGHT, RIGHT, WAIT), [1, 2, 3], [0, 2, 3]),
        ((RIGHT, RIGHT, LEFT), [1, 1, 3], [0, 1, 3]),
        ((LEFT, DOWN, UP), [0, 1, 3], [0, 1, 3]),
    ],
)
def test_swapping_following_and_colliding(actions, lbforaging, jumanji):
    for options, columns in (({}, lbforaging), (JUMANJI, jumanji)):
        game = started([[0, 0, 1], [0, 1, 1], [0, 3, 1]], [[1, 1, 3]], **options)
        step(game, *actions)
        assert game.state.players[0].tolist() == [[0, column, 1] for column in columns]


def test_under_jumanjis_rules_one_load_lifts_two_foods_and_the_rest_keep_their_places():
    game = started([[1, 2, 2], [6, 6, 1]], [[1, 3, 1], [5, 5, 1], [1, 1, 2]], **JUMANJI)
    assert step(game, LOAD, WAIT).reward[0].tolist() == [3 / 4, 0]
    assert seen(game) == [[-1, -1, 0], [5, 5, 1], [-1, -1, 0], [1, 2, 2], [6, 6, 1]]


def test_only_lbforaging_shows_players_beyond_the_sight_and_closes_up_its_lists():
    start = [[0, 0, 1], [6, 6, 1], [4, 0, 2]], [[5, 5, 3], [2, 2, 3]]
    nothing, ego, food = [-1, -1, 0], [0, 0, 1], [2, 2, 3]
    game = started(*start, num_foods=2, ego_sight=2)
    assert seen(game) == [food, nothing, ego, [4, 0, 2], nothing]
    assert nothing not in seen(game, 1)
    game = started(*start, num_foods=2, sight=2, **JUMANJI)
    assert seen(game) == [nothing, food, ego, nothing, nothing]


@pytest.mark.parametrize("options", [{}, {"coop": False, "num_players": 4}, JUMANJI])
def test_starts_obey_the_rules(options):
    players, foods = drawn(**options)
    is_jumanji, is_placed = options == JUMANJI, foods[..., 2] > 0
    assert set(players[..., :2].flat) == set(range(7)) and set(players[..., 2].flat) == {1, 2}
    assert set(foods[is_placed][:, :2].flat) == set(range(1, 6))
    assert (gaps(players, players) == 0).sum() == players[..., 0].size
    assert gaps(foods, players)[is_placed].min() == 1
    pairs = is_placed[:, :, None] & is_placed[:, None] & ~np.eye(3, dtype=bool)
    assert gaps(foods, foods)[pairs].min() == (2 if is_jumanji else 3)
    limit = np.sort(players[..., 2])[:, :3].sum(1, keepdims=True)
    spare = set((limit - foods[..., 2])[is_placed].flat)
    assert spare == ({0} if options.get("coop", True) else set(range(6)))
    in_a_foods_line = players[:, :, 0, None] == foods[..., :2].reshape(-1, 1, 6)
    assert in_a_foods_line.any() != is_jumanji


def test_foods_that_find_no_room_are_left_out():
    _, foods = drawn(grid_size=5, num_foods=2)
    assert set((foods[..., 2] > 0).sum(1)) == {1, 2}
    assert (foods[:, 0, 2] > 0).all()


def test_solo_foods_have_one_players_level_each_and_lie_anywhere_in_the_list():
    players, foods = drawn(grid_size=12, num_foods=6, solo_foods=True, **JUMANJI)
    total = players[..., 2].sum(1, keepdims=True)
    assert (np.sort(foods[..., 2]) == np.hstack([np.sort(players[..., 2]), *[total] * 4])).all()
    np.testing.assert_allclose((foods[..., 2] < total).mean(0), 1 / 3, atol=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid_size": 33}, "--grid-size.*32"),
        ({"grid_size": 4}, "--grid-size.*5"),
        ({"num_players": 9}, "--num-players.*8"),
        ({"num_foods": 7}, "leave room for 6"),
        ({"num_foods": 5, **JUMANJI}, "leave room for 4"),
        ({"num_foods": 33, "grid_size": 32}, "--num-foods.*32"),
        ({"sight": 6}, "--sight 6 has no effect"),
        ({"ego_sight": 9}, "--ego-sight 9 has no effect"),
        ({"ego_sight": 2, "sight": 2}, "--ego-sight 2 has no effect"),
        ({"solo_foods": True, "coop": False}, "no effect without --coop"),
    ],
)
def test_refused_settings(options, message):
    with pytest.raises(UserError, match=message):
        task("Foraging", **options)


@pytest.mark.parametrize(
    ("players", "foods", "message"),
    [
        ([[0, 0, 1], [7, 0, 1]], [[1, 1, 2]], "`players`: 2 of"),
        ([[0, 0, 1], [0.5, 0, 1]], [[1, 1, 2]], "whole numbers"),
        ([[0, 0, 1], [0, 1, 1]], [], "`foods`: 1 to 3"),
        ([[0, 0, 1], [0, 1, 1]], [[0, 3, 2]], "from 1 to 5"),
        ([[0, 0, 1], [1, 1, 1]], [[1, 1, 2]], "two things on one cell"),
        ([[0, 0, 1], [0, 1, 1]], [[1, 1, 2], [2, 2, 2]], "3 steps apart"),
    ],
)
def test_refused_states(players, foods, message):
    with pytest.raises(UserError, match=message):
        started(players, foods)


def test_each_ranking_picks_its_food():
    foods = {
        (1, 9, 2): {"top", "top right"},
        (2, 1, 2): {"left", "top left", "near ego", "farthest", "outermost"},
        (3, 5, 1): {"lowest level"},
        (5, 7, 2): {"central", "near midpoint"},
        (10, 11, 3): {
            "right",
            "bottom right",
            "far from ego",
            "highest level",
            "far from midpoint",
        },
        (11, 2, 2): {"bottom", "bottom left"},
        (6, 10, 2): {"nearest"},
    }
    game = started([[2, 0, 1], [7, 12, 2]], list(foods), grid_size=13, num_foods=7)
    picks = {food: set() for food in foods}
    for name in RANKINGS:
        peer = forager(game, {name: 1})
        peer.act(ROW)
        picks[tuple(game.state.foods[0, peer.plan.target[0]])].add(name)
    assert picks == foods


@pytest.mark.parametrize(("second", "move"), [("left", LEFT), ("right", RIGHT)])
def test_a_second_ranking_settles_ties(second, move):
    game = started([[6, 6, 1], [1, 3, 1]], [[1, 1, 2], [1, 5, 2], [4, 3, 2]])
    assert play(game, forager(game, {"top": 1, second: TIE_BREAK}), [WAIT] * 2) == [move, LOAD]


def test_a_forager_walks_round_food_and_players():
    game = started([[2, 4, 1], [2, 0, 1]], [[2, 1, 2], [2, 5, 2]])
    assert play(game, forager(game, {"right": 1}), [WAIT] * 7).index(LOAD) == 6


@pytest.mark.parametrize(("commits", "target"), [(True, 0), (False, 1)])
def test_only_a_fickle_forager_changes_its_mind(commits, target):
    game = started([[0, 2, 1], [6, 3, 1]], [[1, 1, 2], [1, 5, 2]])
    peer = forager(game, {"near ego": 1}, commits=commits)
    play(game, peer, [RIGHT] * 3)
    assert peer.plan.target[0] == target


@pytest.mark.parametrize(
    ("patience", "ego", "loads"),
    [(None, [WAIT] * 5, 5), (0, [WAIT] * 5, 1), (1, [WAIT] * 5, 2), (0, [UP, LEFT, UP, UP, UP], 5)],
)
def test_an_impatient_forager_leaves_unless_the_ego_is_on_its_way(patience, ego, loads):
    game = started([[6, 2, 1], [0, 1, 1]], [[1, 1, 2], [5, 5, 2]])
    assert play(game, forager(game, {"top": 1}, patience=patience), ego).count(LOAD) == loads


def test_the_ego_may_take_a_detour():
    game = started([[3, 1, 1], [3, 2, 1]], [[3, 3, 2]])
    assert play(game, forager(game, {"top": 1}, patience=0), [UP, RIGHT, RIGHT, LOAD]) == [LOAD] * 4


def test_knowing_the_convention_matters():
    knows, follows, errs = (score(ego, 30)[0] for ego in EGOS)
    assert knows > 0.97 and follows < knows - 0.03 and errs < 0.5


@pytest.mark.parametrize("options", [{"num_players": 3}, {"coop": False}, JUMANJI])
def test_patient_foragers_clear_the_grid_with_an_ego_that_knows_them(options):
    assert score(EGOS[0], 10, impatient_share=0, **options)[1] > 0.98


@pytest.mark.parametrize(("options", "kinds"), [({}, 16), ({"coop": False}, 18)])
def test_pools_cover_the_rankings_and_share_no_convention(options, kinds):
    sizes = {f"{pool}_pool_size": 200 for pool in ("train", "validation", "eval")}
    large, usual = task("Foraging", **options | sizes).pools, task("Foraging", **options).pools
    pairs = []
    for name, size in (("train", 50), ("validation", 16), ("eval", 32)):
        assert getattr(usual, name) == getattr(large, name)[:size]
        pairs.append({tuple(peer["prefers"]) for peer in parameters(getattr(large, name))})
        assert len({first for first, _ in pairs[-1]}) == kinds
    assert len(set().union(*pairs)) == sum(map(len, pairs)) == kinds * (kinds - 2)


def test_a_pool_file_can_seat_the_built_in_foragers(tmp_path):
    path = tmp_path / "pool.yaml"
    path.write_text("train: [{built_in: train 3}, random]\neval: [{built_in: eval 0}]")
    listed = task("Foraging", num_players=3, pool_file=path)
    assert listed.pools.train[0] == task("Foraging", num_players=3).pools.train[3]
    assert any(
        step.reward.any() for step in play_randomly(listed.make(listed.pools.train, 256), 50)
    )


def test_offsets_follow_the_standard_observation_and_leave_out_what_is_gone():
    players, foods = [[1, 3, 1], [5, 0, 1]], [[2, 3, 2]]
    standard = started(players, foods, num_foods=2).observe(ROW, 0)[0].tolist()
    game = started(players, foods, num_foods=2, food_offsets=True)
    (obs,) = game.observe(ROW, 0)
    assert obs.tolist() == [*standard, 1, 0, 1, 0, 1, 1, -3, 3, -1, 1, 6, 0, *[0] * 12]
    assert obs in game.seats[0].observation_space
