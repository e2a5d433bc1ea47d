"""From nothing to best responses to an adapting agent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from environment import GameSettings, UserError
from environment.common.paths import user_path
from experiments.stages import run_stage
from learning import configure
from learning.algo.base import ALGORITHMS
from learning.files.folder_lock import FolderLock
from learning.settings import ModeSettings, RunSettings

_FOR_BOTH_STAGES = ("seed", "threads", "device", "cuda", "cuda_deterministic", "eval_repeats")


def train_vbpe(
    env_name: str,
    run_dir: str | Path,
    recipe: str = "vbpe",
    best_response_recipe: str = "best_response",
    plugins: Sequence[str] = (),
    **flags: Any,
) -> int | None:
    """Train `best_responses` and then `agent`, both in `run_dir`, or go on with what is there.

    `flags` are the agent's; the game's, the seed and the hardware's serve both stages. Gives the
    signal that stopped it, if one did.
    """
    folder = user_path(run_dir).resolve()
    if "pretrained_policy_dir" in flags:
        raise UserError("With best responses at hand (--pretrained-policy-dir), use train.py.")
    teachers = folder / "best_responses"
    agent = configure(env_name, recipe, pretrained_policy_dir=str(teachers), **flags)
    game = agent[GameSettings]
    shared = game.model_dump(include=set(game.changed()))
    shared |= {name: flags[name] for name in _FOR_BOTH_STAGES if name in flags}
    first = configure(env_name, best_response_recipe, **shared)
    if not first[ModeSettings].individual:
        raise UserError(f"--best-response-recipe {best_response_recipe} is not an individual run.")
    outputs = ALGORITHMS[first[RunSettings].algo].outputs(first)
    if agent[ModeSettings].value_obj and not (outputs.q_head or outputs.greedy):
        raise UserError(f"--value-obj needs value_obj in {best_response_recipe} too.")
    with FolderLock(folder):
        for number, (config, path) in enumerate([(first, teachers), (agent, folder / "agent")], 1):
            print(f"Stage {number} of 2, in {path}", flush=True)
            if stopped_by := run_stage(config, path, plugins):
                return stopped_by
    return None
