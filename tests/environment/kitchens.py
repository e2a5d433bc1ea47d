"""A kitchen small enough to play by hand."""

import environment

WAIT, LEFT, RIGHT, DOWN, UP, INTERACT = range(6)

# The ego stands at (1, 1), with the board on its left, a tomato above, an onion below and the
# plate on its right. The other cook, at (3, 1), has the plate on its left.
TINY = {
    "map": "XXXXX\nB.X.D\nXXX.X\nXXXXX",
    "starts": [{"x": 1, "y": 1}, {"x": 3, "y": 1}],
    "items": [
        {"kind": "plate", "x": 2, "y": 1},
        {"kind": "tomato", "x": 1, "y": 0},
        {"kind": "onion", "x": 1, "y": 2},
    ],
    "recipes": [["tomato", "onion"]],
    "pantry": {"x": 4},
    "handover": {"x": 2},
}


def prepare(direction):
    """The ego's moves: take the food there, put it on the board, chop, take it, and plate it."""
    moves = [direction, INTERACT, LEFT, INTERACT, INTERACT, INTERACT, RIGHT, INTERACT]
    return [(move, WAIT) for move in moves]


SERVE = [(WAIT, INTERACT), (WAIT, RIGHT), (WAIT, INTERACT)]
WHOLE_DISH = prepare(UP) + prepare(DOWN) + SERVE


def open_kitchen(kitchen, **options):
    env = environment.parallel_env("Overcooked", env_config=kitchen, **options)
    env.reset(seed=0)
    return env


def play(env, moves):
    """The ego's reward, endings and signals for each pair of actions."""
    steps = []
    for actions in moves:
        _, reward, terminated, truncated, info = (
            result["cook_0"] for result in env.step(dict(zip(env.agents, actions)))
        )
        steps.append({"reward": reward, "terminated": terminated, "truncated": truncated, **info})
    return {key: [step[key] for step in steps] for key in steps[0]}
