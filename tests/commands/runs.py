"""Tiny command lines, and ways to look at the runs that they leave."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from learning import Trainer
from learning.checkpoints.run_folder import read_metrics
from learning.files import checkpoint

ROOT = Path(__file__).parents[2]
QUICK = "--threads 1 --no-cuda --hidden-dims 8 --num-epochs 1 --num-mini-batch 2 --eval-repeats 0"
PLAIN = f"--algo ppo --joint-training --num-processes 2 --num-steps 8 {QUICK}"
"""Rollouts of 16 steps, once a game and a length are added."""
KUHN = f"--env-name KuhnPoker --train-pool-size 2 --validation-pool-size 1 {PLAIN}"
SHORT = f"{KUHN} --num-env-steps 32 --eval-interval 0"
LATENT = (
    "--latent-training --e2e-obj --use-latent-critic --use-meta-episode --history-size 3 "
    "--self-obs-mode --pre-hidden-dims 8 --post-hidden-dims 8 --latent-dim 4"
)
ADAPTING = f"{LATENT} --self-action-mode --has-rew-done"


def outside(name, options="{}"):
    return f"--env-name tests.outside_envs:{name}-v0 --env-kwargs '{options}' {PLAIN}"


def words(*parts):
    """Texts are split as by a shell; paths stay whole."""
    return [w for p in parts for w in (shlex.split(p) if isinstance(p, str) else [str(p)])]


def start_process(*parts, **options):
    return subprocess.Popen(
        [sys.executable, str(ROOT / "train.py"), *words(*parts)],
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
    )


def before_update(monkeypatch, step, action):
    update = Trainer.update

    def interrupted(trainer):
        if trainer.step == step:
            action()
        update(trainer)

    monkeypatch.setattr(Trainer, "update", interrupted)


def saved(path):
    return checkpoint.read(checkpoint.locate(path))


def steps_logged(folder):
    return [line["step"] for line in read_metrics(folder)]


def scores_logged(folder):
    lines = read_metrics(folder)
    return [{k: v for k, v in line.items() if not k.startswith("time/")} for line in lines]


def checkpoint_names(folder):
    return {file.name.removesuffix(".pt") for file in (folder / "checkpoints").iterdir()}


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


def same(a, b):
    """Exact equality of nested state."""
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b, equal_nan=True)  # A game marks with NaN what it cannot know.
    return np.array_equal(a, b) if isinstance(a, torch.Tensor) else a == b


def same_weights(one, other):
    return same(saved(one)["policy"], saved(other)["policy"])


def rewrite(file, change):
    state = torch.load(file, weights_only=True)
    change(state)
    torch.save(state, file)
