"""A named game with its settings: the source of its pools, its spec and its environments."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import gymnasium

from environment.adapters.gymnasium_game import GymnasiumGame
from environment.adapters.peers import listed_pools
from environment.adapters.pettingzoo_game import PettingZooGame
from environment.adapters.pettingzoo_simulator import PREFIX
from environment.adapters.settings import GymnasiumSettings, PettingZooSettings
from environment.common.arrays import child_seed
from environment.common.errors import NoEffect, UserError, did_you_mean
from environment.contract import EnvSpec
from environment.game import GAMES, Game, GameSettings
from environment.pool import Pool, label_names
from environment.pool_env import PoolEnv
from environment.spaces import ActionSpec, describe, flat_size

ADAPTER_SETTINGS: tuple[type[GameSettings], ...] = (GymnasiumSettings, PettingZooSettings)
TRUSTED_PACKAGES = ("pettingzoo.", "mpe2.", "gymnasium.")


def find_game(name: str) -> type[Game]:
    """The class of a built-in, Gymnasium or PettingZoo game. Finding it imports nothing."""
    if name in GAMES:
        return GAMES[name]
    if ":" not in name and name not in gymnasium.registry:
        raise UserError(
            f"Unknown environment {name!r}.{did_you_mean(name, [*GAMES, *gymnasium.registry])} "
            f"Give one of {', '.join(GAMES)}, a Gymnasium id, module:Id or {PREFIX}module. "
            "A game of your own needs --plugin."
        )
    adapter = PettingZooGame if name.startswith(PREFIX) else GymnasiumGame
    return type(adapter.__name__, (adapter,), {"name": name})


def code_named_by(env_name: str, settings: Mapping[str, Any]) -> list[str]:
    """The untrusted modules that a `Task` of these settings would import. This imports none.

    Other keys than the game's may be among the settings. A callable that they pick by name is
    never trusted: with its arguments, one from a trusted package could import anything.
    """
    module, callable_name = env_name.rpartition(":")[0], ""
    if env_name.startswith(PREFIX):
        module, _, callable_name = env_name.removeprefix(PREFIX).partition(":")
    is_trusted = f"{module}.".startswith(TRUSTED_PACKAGES) and not callable_name
    modules = [module] if module and not is_trusted and env_name not in GAMES else []
    pool = {key: value for key, value in settings.items() if key in ("pool_file", "pool-file")}
    if listed := GameSettings.read(pool).pool_file:
        modules += [peer.scripted.partition(":")[0] for peer in listed.peers if peer.scripted]
    return list(dict.fromkeys(modules))


class Task:
    """`Task("Overcooked").make(task.pools.train, 72)` gives the learner's view."""

    def __init__(self, name: str, settings: GameSettings | None = None) -> None:
        self.name, self.game_class = name, find_game(name)
        self.settings = settings or self.game_class.Settings.read({})
        game = self.game_class(self.settings, 1, 0)
        try:
            listed = self.settings.pool_file
            self.pools = listed_pools(listed, len(game.seats) - 1) if listed else game.pools()
            self.notes = self._notes(game)
            """What the user should be told about the pools."""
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

    def _notes(self, game: Game) -> list[str]:
        listed, notes = self.settings.pool_file, []
        if not listed and isinstance(game, PettingZooGame) and len(game.seats) > 1:
            notes.append("The peers play at random. List others with --pool-file.")
        if listed and not listed.validation:
            notes.append("The pool file lists no validation peers: the training peers are used.")
        trained = {peer_set.name for peer_set in self.pools.train}
        if listed and (known := [each.name for each in self.pools.eval if each.name in trained]):
            notes.append(f"These evaluation peers are also trained against: {', '.join(known)}.")
        return notes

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
            message = f"--peer-labels kind: the peers of {self.name} have no kinds."
            raise NoEffect("peer_labels", message)
        observation = describe(ego.observation_space)
        if len(observation.get("parts", ())) == 1:
            # A board that came with its action mask keeps its shape, for a CNN.
            observation = observation["parts"][0][1] | observation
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
