"""Classic Overcooked with no human data: `python -m benchmarks.made_pool`.

For each layout it makes one pool. For each seed it then trains `self_play`, and `default` and
`no_history` on that pool, and scores their last checkpoints with the human proxy, in both seats.
The proxy chooses no checkpoint. Runs have one thread, and finished ones in --run-dir are reused.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

import rapport
from benchmarks import cooks_scores
from benchmarks.measure import print_machine
from environment.overcooked_ai.layout import CLASSIC

RECIPES = ("no_history", "default")
PROXY = "train: [random]\neval: [{clone: proxy}]\n"


def make_pool(layout: str, method: str, members: int, steps: str | None, root: Path) -> Path:
    """The proxy is the held-out peer, so the pool's own are as few as they can be."""
    folder = root / f"{method}-{members}x{steps or 'whole'}-{layout}"
    words = [
        *f"-m experiments population --env-name OvercookedAI --layout {layout}".split(),
        *f"--method {method} --members {members} --held-out-members 2 --validation-seeds".split(),
        *("--eval-interval", "0", "--eval-repeats", "20", "--jobs", "1", "--run-dir", str(folder)),
    ]
    if steps := steps or cooks_scores.FEWER_STEPS.get(layout):
        words += ["--num-env-steps", steps]
    subprocess.run([sys.executable, *words], check=True)
    return folder / "pool.yaml"


def train(recipe: str, layout: str, seed: int, pool: Path, steps: str | None) -> tuple[Path, str]:
    """The run, and its time."""
    flags = ["--recipe", recipe, "--layout", layout, "--seed", str(seed), "--pool-file", str(pool)]
    folder = pool.parent.with_name(f"{recipe}-{steps or 'whole'}-{pool.parent.name}-{seed}")
    flags += ["--num-env-steps", steps] if steps else []
    return folder, cooks_scores.timed_training(flags, folder)


def score_with_proxy(name: str, run: Path, took: str, proxy: Path) -> float:
    result = rapport.evaluate(
        run, pool_file=str(proxy), repeats=cooks_scores.EPISODES, references=False, threads=1
    )
    score = result.scores["return"]
    mean, low, high = score.overall.mean, score.overall.low, score.overall.high
    episodes = ", ".join(f"{each.mean:.0f}" for each in score.per_episode)
    print(
        f"{name}, {result.step:,} steps: {mean:.0f} [{low:.0f}, {high:.0f}] with the proxy; "
        f"by episode {episodes}; {took}",
        flush=True,
    )
    return mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", nargs="+", choices=CLASSIC, default=list(CLASSIC))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--method", choices=["fcp", "mep", "brdiv", "comedi", "hsp"], default="fcp")
    parser.add_argument("--members", type=int, default=4)
    parser.add_argument("--member-steps", help="Of each member; by default the self-play run's.")
    parser.add_argument("--recipes", nargs="+", default=list(RECIPES))
    parser.add_argument("--steps", help="Of each run on the pool; by default its recipe's.")
    parser.add_argument("--run-dir", type=Path, default=Path("runs/made_pool"))
    asked = parser.parse_args()
    print_machine()
    asked.run_dir.mkdir(parents=True, exist_ok=True)
    proxy = asked.run_dir / "proxy.yaml"
    proxy.write_text(PROXY)
    scores: dict[str, list[float]] = {name: [] for name in ("self_play", *asked.recipes)}
    for layout in asked.layouts:
        pool = make_pool(layout, asked.method, asked.members, asked.member_steps, asked.run_dir)
        for seed in asked.seeds:
            for recipe, kept in scores.items():
                if recipe == "self_play":
                    run, took = cooks_scores.train("self-play", layout, seed, asked.run_dir)
                else:
                    run, took = train(recipe, layout, seed, pool, asked.steps)
                kept.append(score_with_proxy(f"{layout}, {recipe}, seed {seed}", run, took, proxy))
    published = dict(zip(CLASSIC, cooks_scores.PUBLISHED["with-clone with the proxy"], strict=True))
    print(f"\nMeans over {', '.join(asked.layouts)}:")
    for recipe, kept in scores.items():
        ratio = np.mean(kept) / np.mean(scores["self_play"])
        print(f"  {recipe}: {np.mean(kept):.0f}, {ratio:.2f} times self-play")
    print(f"  published PPO_BC: {np.mean([published[name] for name in asked.layouts]):.0f}")


if __name__ == "__main__":
    main()
