"""What it is worth to know a partner's convention: `python -m benchmarks.hanabi_conventions`.

The scripted players of the evaluation pool meet themselves, and those of the training pool.
"""

import numpy as np

from environment.common.arrays import Array
from environment.hanabi import Hanabi
from environment.hanabi.peer import ConventionPlayer
from environment.hanabi.state import VARIANTS
from environment.pools.peers import Pool


def scores(variant: str, firsts: Pool, seconds: Pool, games: int) -> Array:
    """[firsts, seconds]: the mean score of each pair, over so many games."""
    pairing = np.indices((len(firsts), len(seconds), games)).reshape(3, -1)
    rows, totals = np.arange(pairing.shape[1]), np.zeros(pairing.shape[1])
    game, players = Hanabi(Hanabi.Settings.read({"variant": variant}), len(rows), 0), []
    for seat, pool in enumerate((firsts, seconds)):
        players.append(ConventionPlayer(game, seat, [each.peers[0].parameters for each in pool], 0))
        players[seat].meet(rows, pairing[seat])
    game.reset(rows)
    while len(rows):
        players.append(players.pop(0))
        outcome = game.step(rows, [players[-1].act(rows)] * 2)
        totals[rows] += outcome.reward[:, 0]
        rows = rows[~outcome.terminated]
    return totals.reshape(len(firsts), len(seconds), games).mean(2)


if __name__ == "__main__":
    pools = Hanabi(Hanabi.Settings.read({}), 1, 0).pools()
    for variant in VARIANTS:
        own = np.array([scores(variant, [each], [each], 1000).item() for each in pools.eval])
        crossed = scores(variant, pools.train, pools.eval, 30)
        print(
            f"{variant}: with itself {own.mean():.2f} ({own.min():.2f} to {own.max():.2f}), "
            f"with a training peer {crossed.mean():.2f}, "
            f"with the one that suits the whole pool best {crossed.mean(1).max():.2f}"
        )
