"""The rapport method without each of its parts: `python -m benchmarks.ablation`.

It prints held-out returns in the small games of `benchmarks.adaptation`, and success in Overcooked.
"""

import argparse
from pathlib import Path

from benchmarks.adaptation import GAMES, command_line
from benchmarks.scores import train_once

WITHOUT = {
    "nothing": "",
    "teachers": "--teacher-steps 0",
    "imitation": "--imitation-coef 0",
    "gate": "--no-imitation-gate",
    "handover": "--no-teacher-handover",
    "bonus": "--policy-cls-reward-coef 0",
    "warm-up": "--policy-cls-warmup-steps 0",
    "strangers": "--stranger-weight 0",
}
OVERCOOKED = "--env-name Overcooked --num-env-steps 10M --teacher-steps 9M --threads 1"
"""The default's teachers, and a shorter student. It suits a seed whose teachers end early."""


def table_row(part: str, games: list[str], seeds: list[int], root: Path) -> str:
    def held_out(game: str, seed: int) -> str:
        flags = WITHOUT[part]
        line = f"{OVERCOOKED} {flags}" if game == "overcooked" else command_line(game, 1, flags)
        result = train_once(line, seed, root / f"{game}-{part}-{seed}")
        return f"{result['success' if game == 'overcooked' else 'return']['mean']:.3f}"

    cells = [", ".join(held_out(game, seed) for seed in seeds) for game in games]
    return f"| {part} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=[*GAMES, "overcooked"], default=list(GAMES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--run-dir", type=Path, default=Path("runs/ablation"))
    asked = parser.parse_args()
    rows = [table_row(part, asked.games, asked.seeds, asked.run_dir) for part in WITHOUT]
    print(f"\n| Without | {' | '.join(f'`{game}`' for game in asked.games)} |")
    print("|---" * (len(asked.games) + 1) + "|", *rows, sep="\n")
