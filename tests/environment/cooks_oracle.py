"""The makers' package of classic Overcooked, made to import without the old gym."""

import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np

from environment.overcooked_ai.state import COOK_TIME, DIRECTIONS, DISH, ONION, POT, UNLIT

_GYM = dict.fromkeys(
    ("gym", "gym.envs", "gym.envs.registration"), types.SimpleNamespace(register=lambda **_: None)
)
sys.modules.update(_GYM)
try:
    import overcooked_ai_py
finally:
    for name in _GYM:
        del sys.modules[name]

from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld  # noqa: E402
from overcooked_ai_py.planning.planners import MotionPlanner  # noqa: E402

LAYOUTS = Path(overcooked_ai_py.__file__).parent / "data" / "layouts"
ACTIONS = [*DIRECTIONS, (0, 0), "interact"]


class OldLighting(OvercookedGridworld):
    def soup_to_be_cooked_at_location(self, state, pos):
        return False

    def step_environment_effects(self, state):
        for thing in state.objects.values():
            if thing.name == "soup" and thing.is_idle and len(thing.ingredients) == 3:
                thing.begin_cooking()
        super().step_environment_effects(state)


def oracle_of(name, lighting):
    oracle = OvercookedGridworld.from_layout_name(name)
    if lighting == "old":
        oracle.__class__ = OldLighting
    return oracle


def planner_of(oracle, sees_counters):
    """All that `featurize_state` asks of the makers' action manager, which is slow to build."""
    goals = oracle.get_counter_locations() if sees_counters else []
    with mock.patch.object(np, "Inf", np.inf, create=True):
        return types.SimpleNamespace(motion_planner=MotionPlanner(oracle, goals))


def their_state(state):
    """The cooks as (place, facing, held), and the things by their places."""

    def thing(each):
        if each is None or each.name != "soup":
            return each and each.name
        return len(each.ingredients), max(each._cooking_tick, 0)

    cooks = [(cook.position, cook.orientation, thing(cook.held_object)) for cook in state.players]
    return cooks, {place: thing(each) for place, each in state.objects.items()}


def our_state(game, row):
    """In the form of `their_state`."""
    height, tile = game.kitchen.height, game.kitchen.tile
    cell, facing, held, contents, clock = (each[row].tolist() for each in game.state[:5])

    def thing(code):
        return {0: None, ONION: "onion", DISH: "dish"}.get(code, (code - DISH, COOK_TIME))

    cooks = [(divmod(cell[n], height), DIRECTIONS[facing[n]], thing(held[n])) for n in range(2)]
    return cooks, {
        divmod(at, height): (code, clock[at] * (clock[at] != UNLIT))
        if tile[at] == POT
        else thing(code)
        for at, code in enumerate(contents)
        if code
    }
