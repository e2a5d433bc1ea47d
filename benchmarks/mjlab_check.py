"""The Isaac adapter against the real mjlab, on the CPU. mjlab pins another MuJoCo, so:

    python3 -m venv .venv/mjlab && .venv/mjlab/bin/pip install -e . "mjlab==1.6.*"
    .venv/mjlab/bin/python -m benchmarks.mjlab_check

It compares the adapter's transitions with those of mjlab stepped by hand. It then trains, resumes
and evaluates through the commands, and fails unless the agent clearly beats the random player.
"""

# mypy: disable-error-code="import-not-found"
import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from typing import Any

import torch

from environment import Task, isaac
from environment.common.arrays import child_seed
from environment.isaac.settings import IsaacSettings

NAME = "isaac:benchmarks.mjlab_check:cartpole"
ROWS, STEPS = 8, 100
TRAINING = "--num-processes 64 --hidden-dims 64 64 --num-env-steps 30k --eval-repeats 64"
MACHINE = "--threads 1 --no-cuda"
FALLEN = 0.5
"""The pole's angle, in radians, at which an episode is terminated."""


def cartpole(num_envs: int, device: str, seconds: float = 5, auto_reset: bool = True) -> Any:
    """mjlab's own balancing task, with shorter episodes and a second way for them to end."""
    from mjlab.envs import ManagerBasedRlEnv
    from mjlab.managers.termination_manager import TerminationTermCfg
    from mjlab.tasks.registry import load_env_cfg

    config = load_env_cfg("Mjlab-Cartpole-Balance")
    config.scene.num_envs, config.episode_length_s = num_envs, seconds
    config.auto_reset = auto_reset
    config.terminations["fallen"] = TerminationTermCfg(
        func=lambda env: env.scene["cartpole"].data.joint_pos[:, 1].abs() > FALLEN
    )
    return ManagerBasedRlEnv(config, device=device)


def by_hand(actions: torch.Tensor) -> dict[str, torch.Tensor]:
    env, records = cartpole(ROWS, "cpu", seconds=1, auto_reset=False), []
    seen, _ = env.reset(seed=child_seed(0, 0))
    for action in actions:
        record = {"obs": seen["actor"].clone(), "state": seen["critic"].clone()}
        seen, reward, terminated, truncated, _ = env.step(action)
        record |= {"final": seen["actor"].clone(), "reward": reward.clone()}
        record |= {"terminated": terminated.clone(), "truncated": truncated & ~terminated}
        if (done := terminated | truncated).any():
            seen, _ = env.reset(env_ids=done.nonzero()[:, 0])
        records.append(record)
    env.close()
    return {name: torch.stack([each[name] for each in records]) for name in records[0]}


def through_the_adapter(actions: torch.Tensor, auto_reset: bool) -> dict[str, torch.Tensor]:
    settings = IsaacSettings(env_kwargs={"seconds": 1, "auto_reset": auto_reset})
    task = Task(NAME, settings, launch=isaac.Launch(ROWS, cuda=False))
    env, records = task.make(task.pools.train, ROWS), []
    for action in actions:
        seen, step = env.observe(), env.step(action)
        assert seen.state is not None
        record = {"obs": seen.obs, "state": seen.state, "final": step.final.obs}
        record |= {"reward": step.reward, "terminated": step.terminated}
        records.append(record | {"truncated": step.truncated})
    isaac.shut_down()
    return {name: torch.stack([each[name] for each in records]) for name in records[0]}


def compare_transitions() -> str:
    noise = torch.randn(STEPS, ROWS, 1, generator=torch.Generator().manual_seed(0))
    actions = noise * torch.linspace(0, 1.5, ROWS)[:, None]
    expected = by_hand(actions)
    terminated, truncated = expected["terminated"], expected["truncated"]
    assert terminated.any() and truncated.any()
    torch.testing.assert_close(through_the_adapter(actions, auto_reset=False), expected)
    lost = expected["obs"].where((terminated | truncated)[..., None], expected["final"])
    torch.testing.assert_close(through_the_adapter(actions, True), expected | {"final": lost})
    return (
        f"{STEPS * ROWS} transitions ({terminated.sum()} terminated, {truncated.sum()} truncated) "
        "equal mjlab's own, with and without auto_reset."
    )


def command(words: str, *more: str) -> str:
    line = [sys.executable, *words.split(), *more, *MACHINE.split()]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def train_and_evaluate() -> str:
    trust = f"--plugin {NAME.split(':')[1]}"
    with tempfile.TemporaryDirectory() as folder:
        command(f"-m train --env-name {NAME} {TRAINING} --run-dir", folder)
        command(f"-m train {trust} --num-env-steps 60k --resume", folder)
        scores = json.loads(command(f"-m evaluation run {trust} --json", folder))
    agent, random = scores["return"], scores["references"]["random"]["return"]
    summary = (
        f"After {scores['step']:,} steps the return is {agent['mean']:.2f} [{agent['low']:.2f}, "
        f"{agent['high']:.2f}] of at most 5; the random player's is {random['mean']:.2f}."
    )
    assert agent["low"] > 2 * random["high"], summary
    return summary


if __name__ == "__main__":
    os.environ.setdefault("MUJOCO_GL", "disable")
    results = [compare_transitions(), train_and_evaluate()]
    print(", ".join(f"{name} {version(name)}" for name in ("mjlab", "mujoco", "torch")))
    print(*results, sep="\n")
