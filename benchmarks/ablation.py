"""The rapport method without each of its parts: `python -m benchmarks.ablation`.

It trains on the small games of `benchmarks.adaptation`, and prints their held-out returns.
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


def table_row(part: str, games: list[str], seeds: list[int], root: Path) -> str:
    def held_out(game: str, seed: int) -> str:
        line = command_line(game, 1, WITHOUT[part])
        return f"{train_once(line, seed, root / f'{game}-{part}-{seed}')['return']['mean']:.3f}"

    cells = [", ".join(held_out(game, seed) for seed in seeds) for game in games]
    return f"| {part} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=GAMES, default=list(GAMES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--run-dir", type=Path, default=Path("runs/ablation"))
    asked = parser.parse_args()
    rows = [table_row(part, asked.games, asked.seeds, asked.run_dir) for part in WITHOUT]
    print(f"\n| Without | {' | '.join(f'`{game}`' for game in asked.games)} |")
    print("|---" * (len(asked.games) + 1) + "|", *rows, sep="\n")
