"""Classic Overcooked's options, views, layout files and scripted cooks. For its rules, see
test_overcooked_ai_oracle.py."""

import numpy as np
import pytest
import torch

from environment import UserError, parallel_env
from environment.overcooked_ai import OvercookedAI
from environment.overcooked_ai.cook import Cook
from environment.overcooked_ai.layout import CLASSIC, Layout
from environment.overcooked_ai.state import DOWN, INTERACT, LEFT, RIGHT, UP, WAIT
from learning import Trainer, configure
from tests.environment.tasks import parameters, play_randomly, task

PLAIN = {"role": "independent", "passes": 0, "way": "shortest", "favourite": "nearest"}
PLAIN |= {"eager": True, "pauses": 0, "yields": 0.5}
POT_AN_ONION = [LEFT, INTERACT, RIGHT, UP, INTERACT]
FILE = '''{
    "grid": """XXPXX
               O  2O
               X1  X
               XDXSX""",
    "start_bonus_orders": [],
    "start_all_orders": [{"ingredients": ["onion", "onion", "onion"]}],
    "rew_shaping_params": None
}'''


def play_cooks(first, second, steps=400, copies=8, **options):
    """Each signal's totals [peers, seats], where `second` lists the cooks of seat 1."""
    rows = np.arange(copies * len(second))
    game = OvercookedAI(OvercookedAI.Settings.read(options), len(rows), 0)
    cooks = [Cook(game, 0, [first], 0), Cook(game, 1, second, 1)]
    cooks[1].meet(rows, rows % len(second))
    game.reset(rows)
    played = [game.step(rows, [cook.act(rows) for cook in cooks]).signals for _ in range(steps)]
    totals = {name: sum(each[name] for each in played) for name in game.signals}
    return {name: each.reshape(copies, -1, 2).mean(0) for name, each in totals.items()}


@pytest.mark.parametrize(("lighting", "lights"), [("old", []), ("new", [INTERACT])])
def test_the_view_starts_as_the_makers_game_and_pays_only_for_a_soup(lighting, lights):
    env = parallel_env("OvercookedAI", layout="cramped_room", obs_type="grid", lighting=lighting)
    obs, _ = env.reset(seed=5)
    assert obs["cook_0"].shape == (5, 4, 26)
    assert np.argwhere(obs["cook_0"][..., :10]).tolist() == [
        [1, 2, 0],
        [1, 2, 2],
        [3, 1, 1],
        [3, 1, 6],
    ]
    plan = [UP, *POT_AN_ONION * 3, *lights, LEFT, DOWN, INTERACT, UP, RIGHT, UP, *[WAIT] * 13]
    plan += [INTERACT, DOWN, RIGHT, DOWN, INTERACT]
    steps = [env.step({"cook_0": action, "cook_1": WAIT}) for action in plan]
    assert [step[1]["cook_1"] for step in steps] == [0] * (len(plan) - 1) + [20]
    shaping = [sum(step[4][cook]["shaping"] for step in steps) for cook in env.agents]
    assert shaping == [3 * 3 + 3 + 5, 0]


@pytest.mark.parametrize(("seat", "place"), [(0, [1, 2]), (1, [3, 1])])
def test_the_ego_takes_either_seat(seat, place):
    own = task("OvercookedAI", player_id=seat, obs_type="features")
    env = own.make(own.pools.train, 2)
    assert env.observe().obs[:, -2:].tolist() == [place] * 2
    assert env.step(torch.full((2, 1), WAIT)).signals["waiting"].tolist() == [1, 1]


def test_with_both_seats_half_the_rows_have_each_cook_and_swap_after_a_period():
    own = task("OvercookedAI", both_seats=True, obs_type="features", horizon=1)
    env = own.make(own.pools.train, 10, period_episodes=2)
    starts = [env.observe(), *(step.next for step in play_randomly(env, 2))]
    first, second, third = (each.obs[:, -2] for each in starts)
    assert sorted(first.tolist()) == [1] * 5 + [3] * 5
    assert torch.equal(first, second) and torch.equal(third, 4 - first)


@pytest.mark.parametrize("partners", ["scripted", "human"])
def test_a_saved_state_goes_on_exactly(partners):
    own = task("OvercookedAI", both_seats=True, horizon=50, partners=partners)
    env, other = (own.make(own.pools.train, 12, seed) for seed in (0, 1))
    play_randomly(env, 77)
    other.load_state_dict(env.state_dict())
    for one, two in zip(play_randomly(env, 60), play_randomly(other, 60)):
        assert torch.equal(one.next.obs, two.next.obs)


def test_no_two_pools_share_a_convention():
    pools = task("OvercookedAI").pools
    habits = ("role", "passes", "way", "favourite", "eager")
    kept = [
        {tuple(cook[name] for name in habits) for cook in parameters(pool)}
        for pool in (pools.train, pools.validation, pools.eval)
    ]
    assert list(map(len, kept)) == [48, 12, 24] and len(set().union(*kept)) == 84
    assert task("OvercookedAI", pool_seed=2).pools.eval != pools.eval


@pytest.mark.parametrize("layout", CLASSIC)
def test_soup_can_be_made_with_every_held_out_cook(layout):
    cooks = parameters(task("OvercookedAI").pools.eval)
    assert play_cooks(PLAIN, cooks, layout=layout, both_seats=True)["delivery"].sum(1).min() >= 2


def test_cooks_keep_to_their_roles_and_habits():
    changes = [{"role": "onion"}, {"role": "plate"}, {"role": "onion", "passes": 1}]
    changes += [{"role": "onion", "pauses": 0.5}]
    seen = play_cooks(PLAIN, [PLAIN | each for each in changes], layout="counter_circuit")
    onion, plate, passer, idler = ({n: each[k, 1] for n, each in seen.items()} for k in range(4))
    assert onion["potted"] > 10 and onion["soup_taken"] == 0
    assert plate["delivery"] > 2 and plate["onion_taken"] == 0
    assert passer["onion_taken"] - passer["potted"] > 4 > onion["onion_taken"] - onion["potted"]
    assert idler["waiting"] > onion["waiting"] + 100


@pytest.mark.parametrize(
    "save", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_layout_file_is_read_and_a_run_does_not_need_it_again(save, tmp_path):
    (path := tmp_path / "mine.layout").write_bytes(save(FILE))
    settings = OvercookedAI.Settings.read({"layout": str(path)})
    path.unlink()
    assert settings.layout == Layout(name="mine", grid=CLASSIC["cramped_room"])
    assert OvercookedAI.Settings.read(settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("O  2O", "O  2T", "needs tomatoes"),
        ("O  2O", "O   O", "exactly two cooks"),
        ("O  2O", "O  2OO", "row 2 has 6 tiles"),
        ("XXPXX", "XXXXX", "has no pot"),
        ("XXPXX", "X PXX", "no floor on its border"),
        ('"onion"]', '"tomato"]', "needs tomatoes"),
        ("None", 'None, "cook_time": 5', "cook_time needs cooking times"),
        ("start_bonus_orders", "start_bonus_order", "Did you mean start_bonus_orders"),
        ("None", "print('run')", "shaping of its own"),
        ("None\n}", "None", "line 1"),
        ('{\n    "grid":', '\n\n  {\n    "grid"::', "line 4"),
        pytest.param(FILE, "", "must hold one dict", id="empty"),
    ],
)
def test_a_layout_that_cannot_be_played_is_refused(old, new, message, tmp_path, capsys):
    (path := tmp_path / "mine.layout").write_text(FILE.replace(old, new))
    with pytest.raises(UserError, match=message):
        task("OvercookedAI", layout=str(path))
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "cramped"}, "cramped_room"),
        ({"layout": "x" * 300}, "no layout file"),
        ({"both_seats": True, "player_id": 1}, "--no-both-seats"),
        ({"player_id": 2}, "must be below 2"),
        ({"partners": "human", "eval_pool_size": 3}, "--partners scripted"),
        ({"partners": "human", "lighting": "new"}, "only knows --lighting old"),
        (
            {"partners": "human", "layout": {"name": "a", "grid": "XPXX O12S XDXX"}},
            "no human clones",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(UserError, match=message):
        task("OvercookedAI", **options)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["default", "self_play", "with_clone", "jaxmarl"])
def test_each_recipe_trains_whole(recipe):
    assert configure("OvercookedAI", recipe).describe_dropped() == ""
    sizes = {"num_processes": 2, "num_steps": 4, "num_epochs": 1, "num_mini_batch": 1}
    sizes |= {"teacher_steps": 200} if recipe == "default" else {}
    trainer = Trainer(configure("OvercookedAI", recipe, threads=1, **sizes))
    while trainer.trains_teachers:
        trainer.update()
    trainer.update()
    assert trainer.setup.logger.take()["reward_weight/shaping"] == pytest.approx(1, abs=0.01)
