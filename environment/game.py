"""A game: many copies of all its seats, stepped at once, with no learner in mind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import pydantic

from environment.common.arrays import Array, Rows
from environment.common.errors import NoEffect, UserError
from environment.common.registry import Registry
from environment.common.settings import Count, Settings, Whole, flag
from environment.pictures import ChannelAxis
from environment.pools.pool_files import PoolFileSetting
from environment.spaces import Space

if TYPE_CHECKING:
    from environment.pools.peers import Pools

PoolSize = Annotated[int, pydantic.Field(ge=1, le=10_000)]
PROCESS_SETTINGS = ("num_workers", "one_env_per_process", "use_dummy_vec_env")
"""Those that say where environments step, and not what they are."""


class GameSettings(Settings):
    """Seat and pools"""

    allows_copies: ClassVar[bool] = True
    """False for a simulator of which a process can hold only one instance."""
    default_recipe: ClassVar[str | None] = None
    """The file in recipes/by_space to start from; by default the game's spaces choose one."""
    self_play_only: ClassVar[tuple[str, ...]] = (
        "multi_agent",
        "separate_model",
        "num_policies",
        "critic_sees_partners",
    )
    """The settings that shape training by self-play, and not the game that an agent then plays."""
    desire_setting: ClassVar[str | None] = None
    """The whole-number setting, if any, that gives self-play agents different tastes. A
    population's --desires are its values."""
    event_choices: ClassVar[Mapping[str, tuple[float, ...]]] = {}
    """The signals that count what each seat does, with the weights that `hsp` draws from."""

    player_id: Whole = 0
    """The ego's seat."""
    peer_labels: Literal["identity", "kind"] = "identity"
    """What the classifier names: each training peer, or the kind that its pool gives it."""
    opponent_id: Whole | None = None
    """Train against this one peer set of the training pool."""
    opponent_pool: Literal["train", "validation", "eval"] = "train"
    """The pool that --opponent-id picks from. A best response to a held-out peer needs another."""
    pool_file: PoolFileSetting = None
    """A YAML file that lists the peers to train, validate and evaluate against."""
    multi_agent: Count = 1
    """Self-play: the number of seats, all of which learn. The default recipe is `self_play`."""
    separate_model: bool = False
    """In self-play, each seat has its own weights."""
    num_policies: PoolSize = 1
    """In self-play, the policies that learn together. Each seat draws one for every episode; with
    --separate-model, from this many of its own."""
    critic_sees_partners: bool = False
    """With --num-policies, each critic is told which of them play the other seats."""

    def rules(self) -> dict[str, Any]:
        """The settings that make the game what it is, whoever the peers are."""
        others = {
            *DrawnPoolSettings.model_fields,
            *getattr(self, "drawing", ()),
            *PROCESS_SETTINGS,
            *self.self_play_only,
        }
        return self.model_dump(exclude=others - {"player_id"})

    def for_pools(self) -> Self:
        """These settings, for playing one seat against a pool."""
        alone = {"multi_agent": 1, "separate_model": False, "num_policies": 1}
        return self.model_copy(update=alone | {"critic_sees_partners": False})

    @pydantic.model_validator(mode="after")
    def _check_seats(self) -> Self:
        if self.opponent_id is None:
            self.needs("--opponent-id", "opponent_pool")
        if self.num_policies == 1:
            self.needs("--num-policies", "critic_sees_partners")
        if self.multi_agent == 1:
            self.needs("--multi-agent", "separate_model", "num_policies")
        else:
            self.needs("--multi-agent 1", "opponent_id", "peer_labels", "train_pool_size")
        return self


class DrawnPoolSettings(GameSettings):
    """Seat and pools, for a game that draws scripted peers for every seat but the first"""

    drawing: ClassVar[tuple[str, ...]] = ()
    """The game's own settings that only shape the peers that it draws."""
    any_seat: ClassVar[bool] = False
    """Whether they can play the first seat too."""

    train_pool_size: PoolSize = 8
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 8
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 8
    """Held-out peer sets, played only once training has ended."""
    pool_seed: Whole = 1
    """Seed of the pools. With 1, a pool of the paper's size is the paper's pool."""
    rule_based_opponents: Count | None = None
    """How many training peers are scripted. All are, so it must equal --train-pool-size."""

    @pydantic.model_validator(mode="after")
    def _check_pool(self) -> Self:
        if self.player_id != 0 and not self.any_seat:
            raise ValueError("--player-id must be 0: the scripted peers play the other seats.")
        if self.pool_file:
            self.pool_file.check_scripted_count(self.rule_based_opponents)
            for name in self.changed():
                if name.endswith("_pool_size") or name in ("pool_seed", *self.drawing):
                    raise NoEffect(name, f"{flag(name)} has no effect with --pool-file.")
        elif self.rule_based_opponents not in (None, self.train_pool_size):
            raise ValueError(
                f"--rule-based-opponents must equal --train-pool-size ({self.train_pool_size}): "
                "every peer that this game draws is scripted."
            )
        return self


@dataclass(frozen=True)
class Seat:
    """One player of a game: its name, and the Gymnasium spaces of one observation and one action.
    A seat's number is its index in `Game.seats`."""

    name: str
    observation_space: Space
    action_space: Space


@dataclass(slots=True)
class Outcome:
    """The result of one move, with one entry for each row that moved."""

    reward: Array
    """[rows, seats]."""
    terminated: Array
    """[rows] bool, or [rows, seats] where seats can leave one by one."""
    truncated: Array
    signals: dict[str, Array] = field(default_factory=dict)
    """For each name, [rows] about the ego's seat, or [rows, seats]. `success` marks a won episode.
    A name that starts with `advice` holds the action that a teacher would have taken in the ego's
    place, or -1. For a continuous action it is 1 or -1, and `advice/0`, `advice/1`, ... hold the
    numbers. Reward shapers and losses say which others they read."""


class Game(ABC):
    """Subclass this and register it in `GAMES`. Methods take the `rows` to work on."""

    Settings: ClassVar[type[GameSettings]] = GameSettings
    seats: tuple[Seat, ...]
    horizon: int | None = None
    signals: tuple[str, ...] = ()
    unread_signals: frozenset[str] = frozenset()
    """Those that nothing in this run reads, and that `step` may leave out."""
    one_hot_blocks: tuple[int, ...] = ()
    channel_axis: ChannelAxis | None = None
    step_seconds: float | None = None
    state_size = 0
    """The width of `critic_state`."""
    has_levels = False
    """Whether it has a `set_level`."""
    has_env_levels = False
    """Whether it also has a `set_env_levels`."""
    is_default = False
    """Whether `rapport recipe` takes it when no game is named."""
    peer_order: Array | None = None
    """[envs, peer seats], if the ego sees its peers in an order that `begin_period` shuffles."""

    def __init_subclass__(cls, **options: Any) -> None:
        """`welcome` is the former name of `on_assign`, and overriding either overrides both."""
        super().__init_subclass__(**options)
        names = ("on_assign", "welcome")
        hook = next(vars(base)[n] for base in cls.__mro__ for n in names if n in vars(base))
        for name in names:
            if getattr(cls, name) is not hook:
                setattr(cls, name, hook)

    def __init__(self, settings: Any, num_envs: int, seed: int) -> None:
        self.settings = settings
        self.num_envs = num_envs

    @abstractmethod
    def pools(self) -> "Pools":
        """The peers to train, validate and evaluate against. They depend on settings alone."""

    @abstractmethod
    def reset(self, rows: Rows) -> None:
        """Start new episodes."""

    @abstractmethod
    def observe(self, rows: Rows, seat: int) -> Array:
        """A new float32 array [rows, size] of the seat's flattened observations."""

    @abstractmethod
    def step(self, rows: Rows, actions: Sequence[Array]) -> Outcome:
        """Apply each seat's actions, one for each row. Those of a waiting seat mean nothing.
        A Tuple or Dict action comes as a flat row, which `ActionSpec.members` unpacks."""

    def to_move(self, rows: Rows) -> Array | None:
        """[rows, seats] bool in a game of turns; None when all seats always move together.
        A seat whose episode has ended starts another if it is to move after a later step."""
        return None

    @property
    def takes_turns(self) -> bool:
        return type(self).to_move is not Game.to_move

    def action_mask(self, rows: Rows, seat: int) -> Array | None:
        """[rows, actions] bool of the legal actions; None when all always are."""
        return None

    def critic_state(self, rows: Rows) -> Array | None:
        """A new float32 array [rows, state_size] that only critics see, outside self-play."""
        return None

    def info_for(self, row: int, seat: int) -> dict[Any, Any]:
        """A copy of the `info` that came with the seat's observation, for scripted peers."""
        return {}

    def state_of(self, row: int) -> Any:
        """A copy of the row's whole state, for scripted peers: by default, its part of `arrays`."""
        if (arrays := self.arrays()) is None:
            raise UserError(f"{type(self).__name__} has no state to show: give it `state_of`.")
        by_row = {name: each for name, each in arrays.items() if each.shape[:1] == (self.num_envs,)}
        return {name: each[row].copy() for name, each in by_row.items()}

    def begin_period(self, rows: Rows) -> None:  # noqa: B027 (optional)
        """Called before the reset that starts a period."""

    def on_assign(self, rows: Rows, trained_with: GameSettings) -> None:  # noqa: B027 (optional)
        """A learned peer, which was trained with these settings, takes its seat for a period."""

    welcome = on_assign

    def set_level(self, level: float) -> None:
        """The curriculum's level, from 0 to 1, for the episodes that start from now on. A game
        that is never told one plays at 1."""
        raise NotImplementedError

    def set_env_levels(self, levels: Array) -> None:
        """Like `set_level`, with [envs] levels: one for each environment."""
        raise NotImplementedError

    def arrays(self) -> Mapping[str, Array] | None:
        """The live arrays that hold all state, random streams included. Resuming copies into
        them. With None, a resumed run starts new episodes."""
        return None

    def start_from(self, row: int, state: Any) -> None:
        """Start an episode from a recorded state."""
        raise UserError(f"{type(self).__name__} cannot start from a recorded state.")

    def close(self) -> None:  # noqa: B027 (optional)
        """Release processes and windows."""


GAMES: Registry[type[Game]] = Registry("environment")
