"""LeggedForward's step rate beside bare MuJoCo's: `python -m benchmarks.legged_speed`.

Both play the same random actions from the same state, on the same threads. The environment is the
learner's view, with rewards, observations and resets. Bare MuJoCo is one `Batch.step` for each
action, with no outputs and without the sensor that gives the contact forces.
"""

import copy
import sys
from typing import Any

import torch

from benchmarks.measure import median_seconds, print_machine
from environment import Task
from environment.legged import LeggedForward
from environment.physics import import_mujoco
from environment.vector.game_env import GameEnv
from learning import runtime

EVERYTHING = ("contacts", "inertia", "torques", "body_velocities")
CASES: dict[str, dict[str, Any]] = {
    "flat, compact observation": {},
    "gaps, the observation of `full`": {"scene": "gaps", "terrain_profile": True}
    | {f"observe_{name}": True for name in EVERYTHING},
}
ENVIRONMENTS, STEPS, ROUNDS, GOAL = 64, 40, 15, 0.7


def rates(options: dict[str, Any]) -> tuple[float, float]:
    """Steps a second of the environment, and of bare MuJoCo."""
    mujoco, task = import_mujoco(), Task("LeggedForward", LeggedForward.Settings.read(options))
    env = task.make(task.pools.train, ENVIRONMENTS)
    assert isinstance(env, GameEnv) and isinstance(env.game, LeggedForward)
    game = env.game
    model = copy.copy(game.robot.model)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    bare = mujoco.batch.Batch(model, ENVIRONMENTS, game.physics.threads)
    torch.manual_seed(0)
    actions = (0.5 * torch.randn(STEPS, ENVIRONMENTS, model.nu)).clamp(-1, 1)
    controls, ctrl = game.robot.neutral + game.robot.reach * actions.numpy(), bare.ctrl
    env.step(actions[0])
    state, start = game.arrays()["physics/state"], env.state_dict()
    assert start is not None
    first = state.copy()

    def play() -> None:
        env.load_state_dict(start)
        for action in actions:
            env.step(action)

    def play_bare() -> None:
        bare.state[:] = first
        for control in controls:
            ctrl[:] = control
            bare.step(nstep=game.settings.frame_skip)

    seconds = median_seconds({"environment": play, "bare": play_bare}, ROUNDS)
    return STEPS * ENVIRONMENTS / seconds["environment"], STEPS * ENVIRONMENTS / seconds["bare"]


if __name__ == "__main__":
    print_machine()
    shares = []
    for threads in sorted({1, runtime.usable_cores()}):
        runtime.prepare(threads, cuda=False)
        for name, options in CASES.items():
            own, bare = rates(options)
            shares.append(own / bare)
            print(
                f"{name}, {ENVIRONMENTS} environments, --threads {threads}: {own:,.0f} steps a "
                f"second, bare MuJoCo {bare:,.0f}, a share of {own / bare:.0%}"
            )
    sys.exit(min(shares) < GOAL)
