"""A named game with its settings: the source of its pools, its spec and its environments."""

import dataclasses
from typing import Any

from environment.common.arrays import child_seed
from environment.common.errors import UserError
from environment.contract import EnvSpec
from environment.game import GAMES, Game, GameSettings
from environment.pool import Pool, label_names
from environment.pool_env import PoolEnv
from environment.spaces import ActionSpec, describe, flat_size


def find_game(name: str) -> type[Game]:
    return GAMES.find(name)


class Task:
    """`Task("Overcooked").make(task.pools.train, 72)` gives the learner's view."""

    def __init__(self, name: str, settings: GameSettings | None = None) -> None:
        self.name, self.game_class = name, find_game(name)
        self.settings = settings or self.game_class.Settings.read({})
        game = self.game_class(self.settings, 1, 0)
        try:
            self.pools = game.pools()
            self._keep_chosen_opponent()
            self.spec = self._describe(game)
        finally:
            game.close()

    def make(self, pool: Pool, num_envs: int, seed: int = 0, **options: Any) -> PoolEnv:
        """New environments against `pool`; `options` are those of `PoolEnv`."""
        game = self.game_class(self.settings, num_envs, child_seed(seed, 0))
        try:
            return PoolEnv(game, pool, self.spec, seed=child_seed(seed, 1), **options)
        except BaseException:
            game.close()
            raise

    def _keep_chosen_opponent(self) -> None:
        chosen, train = self.settings.opponent_id, self.pools.train
        if chosen is None:
            return
        if chosen >= len(train):
            raise UserError(f"--opponent-id must be below {len(train)}, the training pool's size.")
        self.pools = dataclasses.replace(self.pools, train=[train[chosen]])

    def _describe(self, game: Game) -> EnvSpec:
        peers = list(game.seats)
        if self.settings.player_id >= len(peers):
            raise UserError(f"--player-id must be below {len(peers)}, the number of seats.")
        ego = peers.pop(self.settings.player_id)
        for peer_set in (*self.pools.train, *self.pools.validation, *self.pools.eval):
            if len(peer_set.peers) != len(peers):
                raise UserError(f"The peer set {peer_set.name!r} must fill {len(peers)} seats.")
        if self.settings.peer_labels == "kind" and not any(
            peer.kind for peer_set in self.pools.train for peer in peer_set.peers
        ):
            raise UserError(f"--peer-labels kind: the peers of {self.name} have no kinds.")
        observation = describe(ego.observation_space)
        return EnvSpec(
            observation=observation,
            action=ActionSpec.of(ego.action_space),
            pool_size=len(self.pools.train),
            label_names=label_names(game, self.pools.train),
            peer_obs_sizes=tuple(flat_size(describe(seat.observation_space)) for seat in peers),
            peer_actions=tuple(ActionSpec.of(seat.action_space) for seat in peers),
            signals=game.signals,
            horizon=game.horizon,
            one_hot_blocks=game.one_hot_blocks or tuple(observation.get("sizes", ())),
        )
