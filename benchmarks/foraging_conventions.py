"""What it is worth to know a forager's convention: `python -m benchmarks.foraging_conventions`.

Three scripted egos play the evaluation pool. They walk alike, and differ in the food they pick.
"""

from typing import Any

import numpy as np

from environment import Game
from environment.common.arrays import Array, Rows
from environment.foraging import Foraging
from environment.foraging.peer import Forager
from environment.foraging.state import LEVEL

EGOS = ("knows the convention", "follows the peer", "assumes another convention")


class Follower(Forager):
    """Goes for the food that the first peer has lately come nearer to, or stands beside."""

    def __init__(self, game: Game, *others: Any) -> None:
        super().__init__(game, *others)
        self.doubt, self.last_distance, self.last_levels = np.zeros(
            (3, game.num_envs, game.settings.num_foods)
        )

    def act(self, rows: Rows) -> Array:
        players, foods = self.game.state.players, self.game.state.foods
        own, peers = (abs(foods - players[:, [seat]])[..., :LEVEL].sum(-1) for seat in range(2))
        self.doubt = 0.7 * self.doubt + ((peers >= self.last_distance) & (peers > 1))
        self.doubt[(foods[..., LEVEL] != self.last_levels).any(1)] = 0
        self.last_distance, self.last_levels = peers, foods[..., LEVEL].copy()
        cost = np.where(foods[..., LEVEL] > 0, 10 * self.doubt + 0.5 * peers + 0.1 * own, np.inf)
        self.plan.target[:] = cost.argmin(1)
        return self.pursue(rows)


def score(ego: str, episodes: int = 500, **options: Any) -> tuple[float, float, float]:
    """The team's return, the success rate and the episode length, with `episodes` for each peer."""
    settings = Foraging.Settings.read(options)
    size = settings.eval_pool_size
    game, rows = Foraging(settings, episodes * size, 0), np.arange(episodes * size)
    peers = [peer_set.peers[0].parameters for peer_set in game.pools().eval]
    noiseless = [{**peer, "noise": 0} for peer in peers]
    players = [(Follower if ego == EGOS[1] else Forager)(game, 0, noiseless, 0)]
    players += [Forager(game, seat, peers, seat) for seat in range(1, len(game.seats))]
    for player in players:
        player.meet(rows, rows % size)
    if ego == EGOS[2]:
        players[0].meet(rows, (rows + 1 + rows // size % (size - 1)) % size)
    game.reset(rows)
    totals = np.zeros(3)
    while len(rows):
        outcome = game.step(rows, [player.act(rows) for player in players])
        totals += outcome.reward.sum(), outcome.terminated.sum(), len(rows)
        rows = rows[~(outcome.terminated | outcome.truncated)]
    return tuple(totals / game.num_envs)


if __name__ == "__main__":
    for share in (0, 0.5, 1):
        for name in EGOS:
            team_return, success, length = score(name, impatient_share=share)
            print(
                f"--impatient-share {share}, an ego that {name}: team return {team_return:.2f}, "
                f"success {success:.2f}, {length:.0f} steps"
            )
