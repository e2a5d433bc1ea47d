"""Classic Overcooked against its makers' package, and against the games that people played."""

import json
from collections import Counter

import numpy as np
import pytest

from environment import UserError
from environment.overcooked_ai import OvercookedAI
from environment.overcooked_ai.cook import Cook
from environment.overcooked_ai.layout import CLASSIC, Layout
from environment.overcooked_ai.observations import features
from environment.overcooked_ai.state import COOK_TIME, INTERACT
from evaluation.cloning.frames import read_columns
from evaluation.cloning.human_games import find_table, read_human_games, rows_of_games
from evaluation.cloning.recorded import replay
from tests.environment.cooks_oracle import (
    ACTIONS,
    LAYOUTS,
    oracle_of,
    our_state,
    planner_of,
    their_state,
)
from tests.environment.tasks import ROW

THEIR_NAMES = {name: name for name in CLASSIC} | {"counter_circuit": "counter_circuit_o_1order"}
SHIFT = {"role": "independent", "passes": 0.3, "way": "shortest", "favourite": "nearest"}
SHIFT |= {"eager": True, "pauses": 0, "yields": 0.5}


def compare_play(layout, their_name, lighting, seed, monkeypatch):
    """One episode in which scripted cooks and random actions take turns. Gives what was seen."""
    monkeypatch.setattr(np, "Inf", np.inf, raising=False)
    game = OvercookedAI(OvercookedAI.Settings.read({"layout": layout, "lighting": lighting}), 1, 0)
    game.reset(ROW)
    cooks = [Cook(game, seat, [SHIFT], 2 * seed + seat) for seat in range(2)]
    oracle, random, seen = oracle_of(their_name, lighting), np.random.default_rng(seed), Counter()
    state = oracle.get_standard_start_state()
    planners = {sees: planner_of(oracle, sees) for sees in (True, False)}
    for step in range(401):
        assert our_state(game, 0) == their_state(state)
        grids = oracle.lossless_state_encoding(state, 400)
        sees = step % 4 > 0
        vectors = oracle.featurize_state(state, planners[sees])
        for seat in range(2):
            assert game.observe(ROW, seat)[0].tolist() == grids[seat].ravel().tolist()
            ours = features(game.kitchen, game.state, ROW, seat, sees)
            assert ours[0].tolist() == vectors[seat].tolist()
        actions = [cook.act(ROW) for cook in cooks]
        for action in actions:
            if random.random() < (0.7 if step % 50 > 35 else 0.1):
                action[0] = min(random.integers(8), INTERACT)
        state, info = oracle.get_state_transition(state, [ACTIONS[each[0]] for each in actions])
        outcome = game.step(ROW, actions)
        assert outcome.reward[0].tolist() == [sum(info["sparse_reward_by_agent"])] * 2
        assert (20 * outcome.signals["delivery"][0]).tolist() == info["sparse_reward_by_agent"]
        assert outcome.signals["shaping"][0].tolist() == info["shaped_reward_by_agent"]
        assert outcome.signals["potted"][0].tolist() == info["event_infos"]["potting_onion"]
        assert outcome.truncated[0] == (step >= 399)
        seen.update({name: values.sum() for name, values in outcome.signals.items()})
        seen["thin soups"] += any(0 < held - 2 < 3 for held in game.state.held[0])
    return seen


@pytest.mark.parametrize("lighting", ["old", "new"])
def test_play_agrees_step_for_step(lighting, monkeypatch):
    seen = Counter()
    for seed, (name, theirs) in enumerate(THEIR_NAMES.items()):
        seen += (own := compare_play(name, theirs, lighting, seed, monkeypatch))
        assert own["soup_taken"] > 0
    assert seen["delivery"] >= 10
    assert (seen["thin soups"] > 0) == (lighting == "new")


def test_a_layout_file_plays_as_in_their_package(monkeypatch):
    seen = compare_play(LAYOUTS / "centre_pots.layout", "centre_pots", "old", 0, monkeypatch)
    assert seen["delivery"] > 0


def test_their_layout_files_are_read_or_refused_by_name():
    refused = {}
    for path in LAYOUTS.glob("*.layout"):
        try:
            layout = Layout.load(path)
        except UserError as error:
            refused[path.stem] = str(error)
            continue
        oracle = oracle_of(path.stem, "new")
        plain = [row.translate(str.maketrans(".12", "   ")) for row in layout.rows]
        assert plain == ["".join(row) for row in oracle.terrain_mtx]
    for name, theirs in THEIR_NAMES.items():
        assert Layout.load(LAYOUTS / f"{theirs}.layout").classic_name == name
    assert "needs tomatoes" in refused["counter_circuit"]
    assert "needs tomatoes" in refused["tutorial_3"]
    assert "exactly two cooks" in refused["multiplayer_schelling"]
    assert "recipe_values needs prices" in refused["long_cook_time"]
    assert "bonus orders" in refused["pipeline"]
    assert not refused.keys() & {"bottleneck", "corridor", "schelling", "unident"}


def recorded_state(text):
    """In the form of `their_state`. JSON reads these literals ten times faster than Python."""
    state = json.loads(text.replace("'", '"').replace("False", "false"))

    def thing(each):
        if each is None or each["name"] != "soup":
            return each and each["name"]
        return each["state"][1], min(each["state"][2], COOK_TIME)

    cooks = [
        (tuple(cook["position"]), tuple(cook["orientation"]), thing(cook.get("held_object")))
        for cook in state["players"]
    ]
    return cooks, {tuple(each["position"]): thing(each) for each in state["objects"].values()}


@pytest.mark.parametrize(("half", "count", "steps"), [("train", 39, 46_729), ("test", 37, 44_373)])
def test_all_the_human_games_replay(half, count, steps):
    games, columns = read_human_games(find_table(half)), read_columns(find_table(half))
    states, compared = [columns["state"][rows] for rows in rows_of_games(columns)], 0
    for name in CLASSIC:
        own = [number for number, game in enumerate(games) if game.layout.name == name]
        for played, rows, step in replay([games[number] for number in own]):
            for row in rows.tolist():
                assert our_state(played, row) == recorded_state(states[own[row]][step])
            compared += len(rows)
    assert (len(games), compared) == (count, steps)
