"""The long trainings of docs/results.md: `python -m benchmarks.scores CASE... [--seeds 1 2]`.

Each case is a command line of train.py. Runs go to runs/scores, and finished ones are reused.
"""

import argparse
import json
import shlex
from pathlib import Path
from typing import Any

import train
from learning.checkpoints.run_folder import read_metrics

ZOO = "--num-env-steps 60k --eval-interval 0 --threads 1 --env-name pettingzoo:"
CASES = {
    "overcooked": "--env-name Overcooked",
    "overcooked-dishes": "--env-name Overcooked --pool-split dishes",
    "overcooked-advised": "--env-name Overcooked --recipe advised",
    "overcooked-paper": "--env-name Overcooked --recipe paper --threads 1",
    "overcooked-best-responses": "--env-name Overcooked --recipe best_response --threads 1",
    "kuhn": "--env-name KuhnPoker",
    "kuhn-paper": "--env-name KuhnPoker --recipe paper --threads 1",
    "kuhn-best-responses": "--env-name KuhnPoker --recipe best_response --threads 1",
    "kuhn-best-responses-dqn": "--env-name KuhnPoker --recipe best_response_dqn --threads 1",
    "leduc": "--env-name LeducPoker --threads 1",
    "leduc-no-history": "--env-name LeducPoker --recipe no_history --threads 1",
    "hanabi": "--env-name Hanabi --threads 1",
    "hanabi-no-history": "--env-name Hanabi --recipe no_history --threads 1",
    "hanabi-self-play": "--env-name Hanabi --recipe self_play --threads 1",
    "mpe": "--env-name MPE",
    "mpe-paper": "--env-name MPE --recipe paper --threads 1",
    "mpe-with-visits": "--env-name MPE --recipe with_visits",
    "mpe-no-history": "--env-name MPE --recipe no_history --num-env-steps 18M "
    "--ent-coef-decay-steps 100% --threads 1",
    "mpe-best-responses": "--recipe benchmarks/mpe_best_responses.yaml --threads 1",
    "foraging": "--env-name Foraging --threads 1",
    "foraging-no-history": "--env-name Foraging --recipe no_history --threads 1",
    "foraging-five": "--env-name Foraging --train-pool-size 5 --threads 1",
    "foraging-five-no-history": "--env-name Foraging --train-pool-size 5 --recipe no_history "
    "--threads 1",
    "cartpole": "--env-name CartPole-v1",
    "cartpole-dqn": "--env-name CartPole-v1 --recipe dqn",
    "lunar-lander": "--env-name LunarLander-v3",
    "bipedal-walker": "--env-name BipedalWalker-v3",
    "hopper": "--env-name Hopper-v5",
    "half-cheetah": "--env-name HalfCheetah-v5",
    "walker2d": "--env-name Walker2d-v5",
    "tic-tac-toe": f"{ZOO}pettingzoo.classic.tictactoe_v3",
    "connect-four": f"{ZOO}pettingzoo.classic.connect_four_v3",
    "simple-adversary": f"{ZOO}mpe2.simple_adversary_v3",
    "rock-paper-scissors": "--recipe examples/rock_paper_scissors/recipe.yaml",
}


def train_once(line: str, seed: int, folder: Path) -> Any:
    """The final test's result, from the folder if that run has finished."""
    if not (folder / "evaluation.json").exists():
        words = [*shlex.split(line), "--seed", str(seed), "--run-dir", str(folder)]
        if status := train.main(words):
            raise SystemExit(status)
    return json.loads((folder / "evaluation.json").read_text())


def score(case: str, seed: int, root: Path) -> str:
    folder = root / f"{case}-{seed}"
    result, last = train_once(CASES[case], seed, folder), read_metrics(folder)[-1]
    measure = result["headline"]
    agent, chance = result[measure], result["references"]["random"][measure]
    return (
        f"{case}, seed {seed}: {measure} {agent['mean']:.4g} [{agent['low']:.4g}, "
        f"{agent['high']:.4g}], random {chance['mean']:.4g}, after {last['step']:,} steps and "
        f"{last['time/elapsed'] / 60:.1f} min"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--run-dir", type=Path, default=Path("runs/scores"))
    asked = parser.parse_args()
    lines = [score(case, seed, asked.run_dir) for case in asked.cases for seed in asked.seeds]
    print("", *lines, sep="\n")
