"""How much of what adapting can gain the default gets: `python -m benchmarks.adaptation`.

Each small game is trained with no flags but its own, at three scales of its reward.
"""

import argparse
import shlex
from pathlib import Path

from benchmarks.scores import train_once
from benchmarks.small_games import catch, corridor, passwords

PERIOD, PAYOUTS = 5, (0.01, 1, 100)
_POOL = shlex.quote(str(Path(passwords.__file__).with_suffix(".yaml")))
GAMES = {
    "corridor": (corridor, "--env-name Corridor --payout {}"),
    "catch": (catch, "--env-name Catch --payout {}"),
    "passwords": (
        passwords,
        f"--env-name pettingzoo:{passwords.__name__}:Passwords --pool-file {_POOL} "
        '--env-kwargs "payout: {}"',
    ),
}


def command_line(name: str, payout: float, flags: str) -> str:
    game, line = GAMES[name]
    return f"{line.format(payout)} --plugin {game.__name__} {flags} --threads 1"


def mean_return(name: str, recipe: str, payout: float, seed: int, root: Path) -> float:
    """The held-out return, in units of the payout."""
    line = command_line(name, payout, f"--recipe {recipe}")
    result = train_once(line, seed, root / f"{name}-{recipe}-{payout}-{seed}")
    return float(result["return"]["mean"] / payout)


def table_row(name: str, seed: int, root: Path) -> str:
    floor = mean_return(name, "no_history", 1, seed, root)
    best = GAMES[name][0].best_return(PERIOD)
    returns = [mean_return(name, "default", payout, seed, root) for payout in PAYOUTS]
    cells = [f"{each:.3f} ({(each - floor) / (best - floor):.0%})" for each in returns]
    return f"| `{name}` | {seed} | {floor:.3f} | {best:.3f} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=GAMES, default=list(GAMES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--run-dir", type=Path, default=Path("runs/adaptation"))
    asked = parser.parse_args()
    rows = [table_row(name, seed, asked.run_dir) for name in asked.games for seed in asked.seeds]
    print(f"\n| Game | Seed | `no_history` | Best | {' | '.join(f'× {x}' for x in PAYOUTS)} |")
    print("|---" * 7 + "|", *rows, sep="\n")
