"""Classic Overcooked beside Carroll et al. (2019): `python -m benchmarks.cooks_scores CASE`.

`clones` plays the shipped clones with each other. The other cases train on one thread, in
runs/cooks, where finished runs are reused. Every score is over both seats.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import rapport
from benchmarks.measure import print_machine
from environment.common.arrays import Array
from environment.overcooked_ai import OvercookedAI
from environment.overcooked_ai.clone import ClonePeer
from environment.overcooked_ai.layout import CLASSIC

EPISODES = 200
FEWER_STEPS = {"cramped_room": "1M", "asymmetric_advantages": "300k"}
"""For self-play, where the recipe's own number is far more than is needed."""
PUBLISHED = {
    "the clone with the proxy": (107, 137, 65, 26, 41),
    "self-play with itself": (199, 167, 191, 152, 122),
    "self-play with the proxy": (104, 70, 70, 31, 32),
    "with-clone with the proxy": (160, 126, 128, 68, 64),
}
"""For the layouts in the order of `CLASSIC`."""


def clone_with_proxy(layout: str, episodes: int) -> Array:
    """The return of each episode."""
    settings = OvercookedAI.Settings.read({"layout": layout, "both_seats": True})
    game, rows = OvercookedAI(settings, episodes, 0), np.arange(episodes)
    cooks = [ClonePeer(game, n, [{"clone": name}], n) for n, name in enumerate(("bc", "proxy"))]
    game.reset(rows)
    steps = (game.step(rows, [cook.act(rows) for cook in cooks]) for _ in range(game.horizon))
    return np.asarray(sum(step.reward[:, 0] for step in steps))


def timed_training(flags: list[str], folder: Path) -> str:
    """In a process of its own, so that the time includes start-up. It has no validation."""
    if not (record := folder / "seconds.json").exists():
        shutil.rmtree(folder, ignore_errors=True)  # A run that was stopped cannot be timed.
        started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        command = "-m rapport train --env-name OvercookedAI --threads 1 --no-cuda"
        quiet = "--eval-interval 0 --eval-repeats 0 --run-dir"
        words = [sys.executable, *command.split(), *flags, *quiet.split(), str(folder)]
        subprocess.run(words, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        record.write_text(json.dumps({"wall": time.perf_counter() - started, "cpu": cpu}))
    return "{cpu:.0f} CPU seconds, {wall:.0f} s in all".format(**json.loads(record.read_text()))


def beside_the_paper(name: str, layout: str, mean: float, low: float, high: float) -> str:
    figures = PUBLISHED.get(name)
    published = f" (published: {figures[list(CLASSIC).index(layout)]})" if figures else ""
    return f"{name} {mean:.0f} [{low:.0f}, {high:.0f}]{published}"


def score_clones(layout: str) -> str:
    returns = clone_with_proxy(layout, EPISODES)
    mean, margin = returns.mean(), 1.96 * returns.std() / EPISODES**0.5
    bounds = mean - margin, mean + margin
    return f"{layout}: {beside_the_paper('the clone with the proxy', layout, mean, *bounds)}"


def train(case: str, layout: str, seed: int, root: Path) -> tuple[Path, str]:
    """The run, and its time. As in the paper, training with the clone starts from self-play."""
    flags = ["--recipe", case.replace("-", "_"), "--layout", layout, "--seed", str(seed)]
    if case == "with-clone":
        flags += ["--init-from", str(train("self-play", layout, seed, root)[0])]
    elif layout in FEWER_STEPS:
        flags += ["--num-env-steps", FEWER_STEPS[layout]]
    folder = root / f"{case}-{layout}-{seed}"
    return folder, timed_training(flags, folder)


def score_training(case: str, layout: str, seed: int, root: Path) -> str:
    folder, took = train(case, layout, seed, root)
    parts = [took]
    partners = {"train": "the clone" if case == "with-clone" else "itself", "eval": "the proxy"}
    for pool, partner in partners.items():
        result = rapport.evaluate(
            folder, partners="human", pool=pool, repeats=EPISODES, references=False, threads=1
        )
        score = result.scores["return"].overall
        name = f"{case} with {partner}"
        parts.append(beside_the_paper(name, layout, score.mean, score.low, score.high))
    return f"{layout}, seed {seed}, {result.step:,} steps: {'; '.join(parts)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["clones", "self-play", "with-clone"])
    parser.add_argument("--layouts", nargs="+", choices=CLASSIC, default=list(CLASSIC))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--run-dir", type=Path, default=Path("runs/cooks"))
    asked = parser.parse_args()
    print_machine()
    for layout in asked.layouts:
        if asked.case == "clones":
            print(score_clones(layout))
            continue
        for seed in asked.seeds:
            print(score_training(asked.case, layout, seed, asked.run_dir), flush=True)
