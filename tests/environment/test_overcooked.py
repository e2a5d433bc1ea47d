import numpy as np
import pytest

from environment.overcooked.kitchen import Kitchen
from environment.overcooked.peer import ScriptedCook
from environment.overcooked.pools import cook
from environment.overcooked.state import KINDS, PLATE
from tests.environment.kitchens import (
    DOWN,
    INTERACT,
    LEFT,
    RIGHT,
    SERVE,
    TINY,
    UP,
    WAIT,
    WHOLE_DISH,
    open_kitchen,
    play,
    prepare,
)
from tests.environment.tasks import ROW, play_randomly, task

# Before the step cost: novelty for the raw food, progress for chopping it, novelty for the
# chopped food, and progress for plating it.
PREPARING = [0, 0.5, 0, 0, 1, 0.5, 0, 1]
# Plating the second food makes two facts true for the recipe that names it first.
WHOLE_REWARD = [*PREPARING, *PREPARING[:-1], 2, 0.5, 0, 10]
HANDLING = [0, 0.5, 0, 0, 0, 0.5, 0, 0]


def seat_peer(env, likes, sideways=0.5, noise=0):
    peer = ScriptedCook(env.game, 1, [{"likes": likes, "sideways": sideways, "noise": noise}], 0)
    peer.meet(ROW, ROW)
    return peer


def let_peer_cook(env, peer, steps):
    """The peer's actions while the ego waits, until the episode ends."""
    actions = []
    while env.agents and len(actions) < steps:
        actions.append(int(peer.act(ROW)[0]))
        play(env, [(WAIT, actions[-1])])
    return actions


@pytest.mark.parametrize(
    ("likes", "desired"),
    [
        (["tomato", "onion"], WHOLE_REWARD),
        (["tomato", "carrot"], HANDLING + [0] * 11),
        (["potato", "onion"], [0] * 8 + HANDLING + [0] * 3),
    ],
)
def test_desire_reward_by_hand(likes, desired):
    env = open_kitchen(TINY)
    seat_peer(env, likes)
    steps = play(env, WHOLE_DISH)
    np.testing.assert_allclose(steps["reward"], np.add(WHOLE_REWARD, -0.2))
    np.testing.assert_allclose(steps["desire_reward"], np.add(desired, -0.2))


def test_each_row_desires_its_peers_dish():
    game = task("Overcooked")
    desire = game.make(game.pools.train, 2).game.state.desire
    assert desire.tolist() == [16 + 32, 4 + 32]


def test_a_single_food_is_a_dish_that_its_peer_takes():
    kitchen = TINY | {"recipes": [["tomato"], ["tomato", "onion"]]}
    for likes, actions in ((["tomato"], [INTERACT, RIGHT, INTERACT]), (["onion"], [WAIT] * 5)):
        env = open_kitchen(kitchen, recipe_type="full")
        play(env, prepare(UP))
        assert let_peer_cook(env, seat_peer(env, likes), 5) == actions
    steps = play(open_kitchen(kitchen), prepare(UP) + SERVE)
    np.testing.assert_allclose(steps["reward"], np.add([*PREPARING, 0.5, 0, 10], -0.2))
    assert steps["success"][-1]


def test_pantry_and_handover_say_where_the_peer_fetches_and_puts():
    onion = {"kind": "onion", "x": 4, "y": 2}
    kitchen = TINY | {"items": [*TINY["items"][:2], onion]}
    for change, cell in (({}, 12), ({"handover": {"y": 0}}, 3), ({"pantry": {"x": 0}}, 14)):
        env = open_kitchen(kitchen | change)
        let_peer_cook(env, seat_peer(env, ["tomato", "onion"]), 12)
        assert env.game.state.item_cell[0, 2] == cell


def test_sideways_and_noise_are_the_chances_that_they_say():
    items = [*TINY["items"][:2], {"kind": "onion", "x": 6, "y": 11}]
    starts = [{"x": 1, "y": 1}, {"x": 4, "y": 5}]
    kitchen = Kitchen.load("divided").model_dump() | {"recipes": TINY["recipes"], "starts": starts}
    items[0] = {"kind": "plate", "x": 3, "y": 1}
    game = task("Overcooked", env_config=kitchen | {"items": items})
    env = game.make([cook(["tomato", "onion"], 0.25, 0.5, "test")], 10_000, watch="actions")
    shares = play_randomly(env, 1)[0].peers.action.mean(0)
    np.testing.assert_allclose(shares, [0.1, 0.1, 0.1 + 0.125, 0.1 + 0.375, 0.1, 0], atol=0.015)


def test_cooks_on_one_floor_block_each_other():
    kitchen = TINY | {"map": "XXXXX\nB...D\nXXXXX\nXXXXX"}
    kitchen["items"] = [{"kind": "plate", "x": 2, "y": 0}, *TINY["items"][1:]]
    env = open_kitchen(kitchen)
    for actions, cells in (
        ((RIGHT, LEFT), [7, 8]),
        ((RIGHT, LEFT), [7, 8]),
        ((LEFT, LEFT), [6, 8]),
    ):
        play(env, [actions])
        assert env.game.state.cook[0].tolist() == cells


@pytest.mark.parametrize("ego", [(4, 5), (4, 6), (4, 4), (5, 4), (5, 5), (3, 7), (4, 3)])
def test_in_the_open_kitchen_the_peer_walks_round_the_ego_hands_over_and_delivers(ego):
    kitchen = Kitchen.load("open").model_dump()
    env = open_kitchen(kitchen | {"starts": [{"x": ego[0], "y": ego[1]}, {"x": 5, "y": 7}]})
    state, layout = env.game.state, env.game.layout
    peer = seat_peer(env, ["tomato", "onion"])
    tomato = list(layout.kind).index(KINDS.index("tomato"))
    onion = np.flatnonzero(layout.kind == KINDS.index("onion"))[1]
    let_peer_cook(env, peer, 18)
    assert divmod(state.item_cell[0, onion], 7) in [(2, 3), (3, 3), (4, 3)]
    assert state.held[0, 1] != onion

    # The ego's share of the work: both foods end up chopped on the plate.
    for food in (tomato, onion):
        state.lying[0, state.item_cell[0, food]] = -1
        state.chopped[0, food] = state.plated[0, food] = True
    let_peer_cook(env, peer, 21)
    assert not env.agents
    assert state.lying[0, layout.delivery] == PLATE


@pytest.fixture(scope="module")
def busy_kitchens():
    """Kitchens in mid-game, with items carried and chopped, and one game for each way to see."""
    game = task("Overcooked", env_config=Kitchen.load("divided").model_dump() | {"horizon": 999})
    env = game.make(game.pools.train, 60)
    play_randomly(env, 400)
    assert env.game.state.chopped.any()

    def observe(seat, **options):
        other = type(env.game)(task("Overcooked", **options).settings, 60, 0)
        other.state = env.game.state
        return other.observe(np.arange(60), seat)

    return env.game, observe


@pytest.mark.parametrize("seat", [0, 1])
def test_the_fully_observed_vector_is_the_vector_without_masks_or_flags(busy_kitchens, seat):
    game, observe = busy_kitchens
    full = observe(seat, fully_observed=True)
    one_room = observe(seat, env_config=Kitchen.load("divided").model_dump() | {"rooms": [{}]})
    flags = [*range(2, 42, 3), 46, 51, *range(53, 70, 2)]
    assert one_room[:, flags].all()
    assert not observe(seat)[:, flags].all()
    np.testing.assert_array_equal(full, np.delete(one_room, flags, axis=1))
    y, x = np.divmod(game.state.item_cell, 7)
    places = full[:, None, :2] + full[:, 8:28].reshape(60, 10, 2)
    np.testing.assert_allclose(places, np.stack([x / 7, y / 13], 2), atol=1e-6)
    np.testing.assert_array_equal(full[:, 36:45], game.state.chopped[:, 1:])


@pytest.mark.parametrize("fully_observed", [False, True])
@pytest.mark.parametrize("seat", [0, 1])
def test_the_grid_draws_the_state(busy_kitchens, seat, fully_observed):
    game, observe = busy_kitchens
    state, expected = game.state, np.zeros((60, 25, 91))
    tiles = np.array(list(game.settings.env_config.map.replace("\n", "")))
    expected[:, :4] = [np.ones(91), tiles == "X", tiles == "B", tiles == "D"]
    for row in range(60):
        for first, who in ((4, seat), (8, 1 - seat)):
            facing = [LEFT, RIGHT, DOWN, UP].index(state.facing[row, who])
            expected[row, first + facing, state.cook[row, who]] = 1
        for kind, cell, chopped in zip(game.layout.kind, state.item_cell[row], state.chopped[row]):
            expected[row, [12 + kind, 19 + kind][: 1 + chopped], cell] = 1
        if not fully_observed:
            expected[row] *= (np.arange(91) // 7 > 8) == (state.cook[row, seat] // 7 > 8)
    grid = observe(seat, obs_type="grid", fully_observed=fully_observed)
    np.testing.assert_array_equal(grid, expected.reshape(60, -1))
    assert task("Overcooked", obs_type="grid").spec.image_shape == (25, 13, 7)
