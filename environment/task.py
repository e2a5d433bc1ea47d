"""A named game with its settings: the source of its pools, its spec and its environments."""

import dataclasses
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from environment.adapters.listed_pools import listed_pools
from environment.adapters.outside_code import close_or_warn
from environment.adapters.outside_game import OutsideGame
from environment.common.arrays import child_seed
from environment.common.errors import NoEffect, UserError
from environment.common.global_random import seeded
from environment.common.settings import Settings as Group
from environment.contract import BatchedEnv, EnvSpec, Launch, SeatSpec
from environment.game import Game, GameSettings, Seat
from environment.names import find_game, game_class, task_kind
from environment.pictures import find_pictures
from environment.pools.peers import Pool, label_names
from environment.spaces import ActionSpec, describe
from environment.vector.pool_env import PoolEnv
from environment.vector.self_play import SelfPlayEnv, self_play_spec
from environment.wrapper import WRAPPERS, Wrapper


class Task:
    """`Task("Overcooked").make(task.pools.train, 72)` gives the learner's view."""

    Settings: ClassVar[type[GameSettings]]
    """Declared by the subclasses in `TASK_KINDS`, which `Task` gives for their prefixes."""

    def __new__(cls, name: str = "", *args: Any, **options: Any) -> "Task":
        return super().__new__((task_kind(name) or cls) if cls is Task else cls)

    def __init__(
        self,
        name: str,
        settings: GameSettings | None = None,
        others: Iterable[Group] = (),
        launch: Launch | None = None,
    ) -> None:
        """Among the `others` are the settings of any wrappers. `launch` is for a simulator of
        which a process can hold only one instance."""
        self.name, self._launch = name, launch or Launch()
        self.settings = settings or find_game(name).Settings.read({})
        groups = {type(group): group for group in others}
        self.wrappers: list[tuple[type[Wrapper], Group]] = [
            (wrapper, groups[wrapper.Settings])
            for wrapper in WRAPPERS.values()
            if wrapper.Settings in groups and wrapper.is_wanted(groups[wrapper.Settings])
        ]
        self._inspect()

    @property
    def allows_copies(self) -> bool:
        return self.settings.allows_copies

    @property
    def is_outside(self) -> bool:
        """Whether another library's code takes its steps, which may then be slow."""
        return issubclass(self.game_class, OutsideGame)

    @property
    def fixed_num_envs(self) -> int | None:
        """The number of environments that all step, however few are used, if there is one."""
        return None

    def _inspect(self) -> None:
        self.game_class = game_class(self.name)
        game = self.game_class(self.settings, 1, 0)
        try:
            listed = self.settings.pool_file
            self.pools = listed_pools(listed, game) if listed else game.pools()
            self.notes = self._notes(game)
            """What the user should be told about the pools."""
            self._keep_chosen_opponent()
            if not any(any(find_pictures(describe(seat.observation_space))) for seat in game.seats):
                self.settings.needs("pictures in the observation", "picture_size")
            self.seats = [_describe_seat(seat) for seat in game.seats]
            self.bare_spec = self._describe(game)
            self.spec = self._wrapped_spec()
            """`spec` is one seat's against a pool, and `bare_spec` that without the wrappers."""
            self.training_spec = self.spec
            """In self-play, it covers every seat."""
            if self.settings.multi_agent > 1:
                if self.wrappers:
                    self.wrappers[0][1].needs("--multi-agent 1")
                self.training_spec = self_play_spec(self.spec, self.seats, game)
        finally:
            close_or_warn(game)

    def make(self, pool: Pool, num_envs: int, seed: int = 0, **options: Any) -> BatchedEnv:
        """New environments against `pool`; `options` are those of `PoolEnv`."""
        with self._new_game(self.settings.for_pools(), num_envs, seed) as game:
            spec = dataclasses.replace(self.bare_spec, label_names=self.spec.label_names)
            return self._wrap(PoolEnv(game, pool, spec, seed=child_seed(seed, 1), **options), seed)

    def make_for_training(self, num_rows: int, seed: int, **options: Any) -> BatchedEnv:
        """Against the training pool, or in self-play."""
        if not (seats := len(self.training_spec.learning_seats)):
            return self.make(self.pools.train, num_rows, seed, **options)
        with self._new_game(self.settings, num_rows // seats, seed) as game:
            options.pop("watch", None)
            return SelfPlayEnv(game, self.training_spec, seed=child_seed(seed, 1), **options)

    def _wrapped_spec(self) -> EnvSpec:
        spec = self.bare_spec
        for wrapper, group in self.wrappers:
            spec = wrapper.describe(spec, group)
        return spec

    def _wrap(self, env: BatchedEnv, seed: int) -> BatchedEnv:
        for number, (wrapper, group) in enumerate(self.wrappers):
            env = wrapper(env, group, child_seed(seed, 2 + number))
        return env

    @contextmanager
    def _new_game(self, settings: GameSettings, num_envs: int, seed: int) -> Iterator[Game]:
        """It is closed if what is built round it fails."""
        with seeded(seed):
            game = self.game_class(settings, num_envs, child_seed(seed, 0))
        try:
            yield game
        except BaseException:
            close_or_warn(game)
            raise

    def _notes(self, game: Game) -> list[str]:
        listed, notes = self.settings.pool_file, []
        if isinstance(game, OutsideGame):
            notes += game.notes
        if not listed and isinstance(game, OutsideGame) and len(game.seats) > 1:
            who = "peers" if self.settings.multi_agent == 1 else "held-out peers"
            notes.append(f"The {who} play at random. List others with --pool-file.")
        if self.settings.multi_agent > 1:
            return notes + ["In self-play only the pool file's eval list is played."] * bool(listed)
        if listed and not listed.validation:
            notes.append("The pool file lists no validation peers: the training peers are used.")
        trained = {peer_set.name for peer_set in self.pools.train}
        if listed and (known := [each.name for each in self.pools.eval if each.name in trained]):
            notes.append(f"These evaluation peers are also trained against: {', '.join(known)}.")
        return notes

    def _keep_chosen_opponent(self) -> None:
        chosen, name = self.settings.opponent_id, self.settings.opponent_pool
        if chosen is None:
            return
        pool = getattr(self.pools, name)
        if chosen >= len(pool):
            whose = "training" if name == "train" else name
            raise UserError(f"--opponent-id must be below {len(pool)}, the {whose} pool's size.")
        self.pools = dataclasses.replace(self.pools, train=[pool[chosen]])

    def _describe(self, game: Game) -> EnvSpec:
        peers = list(self.seats)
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
        return EnvSpec(
            observation=ego.observation,
            action=ego.action,
            pool_size=len(self.pools.train),
            label_names=label_names(game, self.pools.train),
            peer_obs_sizes=tuple(seat.obs_size for seat in peers),
            peer_actions=tuple(seat.action for seat in peers),
            signals=game.signals,
            horizon=game.horizon,
            one_hot_blocks=game.one_hot_blocks or tuple(ego.observation.get("sizes", ())),
            channel_axis=game.channel_axis,
            state_size=game.state_size,
            step_seconds=game.step_seconds,
            has_levels=game.has_levels,
            has_env_levels=game.has_env_levels,
        )


def _describe_seat(seat: Seat) -> SeatSpec:
    observation = describe(seat.observation_space)
    if len(observation.get("parts", ())) == 1:
        # A board that came with its action mask keeps its shape, for a CNN.
        observation = observation["parts"][0][1] | observation
    return SeatSpec(observation, ActionSpec.of(seat.action_space))
