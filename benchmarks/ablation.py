"""The rapport method without each of its parts: `python -m benchmarks.ablation`.

It trains on a shortened Overcooked and the small games of `benchmarks.adaptation`, and prints
their held-out scores.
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
LINES = {
    "overcooked": "--env-name Overcooked --num-env-steps 10M --teacher-steps 9M --threads 1",
    **{game: command_line(game, 1, "") for game in GAMES},
}


def table_row(part: str, games: list[str], seeds: list[int], root: Path) -> str:
    def held_out(game: str, seed: int) -> str:
        if (game, part) == ("overcooked", "handover"):
            return "has none"
        result = train_once(f"{LINES[game]} {WITHOUT[part]}", seed, root / f"{game}-{part}-{seed}")
        score = result["success" if game == "overcooked" else "return"]
        return "{mean:.3f} [{low:.3f}, {high:.3f}]".format(**score)

    cells = [", ".join(held_out(game, seed) for seed in seeds) for game in games]
    return f"| {part} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=LINES, default=list(LINES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--run-dir", type=Path, default=Path("runs/ablation"))
    asked = parser.parse_args()
    rows = [table_row(part, asked.games, asked.seeds, asked.run_dir) for part in WITHOUT]
    print(f"\n| Without | {' | '.join(f'`{game}`' for game in asked.games)} |")
    print("|---" * (len(asked.games) + 1) + "|", *rows, sep="\n")
