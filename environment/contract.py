"""The batched view that every learner sees, whatever game or simulator is behind it."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from environment.pictures import ChannelAxis
from environment.spaces import ActionSpec, flat_size


@dataclass(frozen=True)
class SeatSpec:
    """The spaces of one seat."""

    observation: dict[str, Any]
    action: ActionSpec

    @cached_property
    def obs_size(self) -> int:
        return flat_size(self.observation)


@dataclass(frozen=True)
class EnvSpec:
    """Everything that a policy's shape depends on. It is saved with the policy."""

    observation: dict[str, Any]
    """The ego's observation space, from `spaces.describe`."""
    action: ActionSpec
    pool_size: int = 1
    """The number of peer sets in the training pool. Self-play has no pool, and this is 1."""
    label_names: tuple[tuple[str, ...], ...] = ()
    """For each peer seat, the classes that its training peers fall into."""
    peer_obs_sizes: tuple[int, ...] = ()
    peer_actions: tuple[ActionSpec, ...] = ()
    signals: tuple[str, ...] = ()
    """The keys of `Step.signals` that every step has."""
    horizon: int | None = None
    one_hot_blocks: tuple[int, ...] = ()
    """Block sizes, when an observation is made of one-hot or empty blocks; tables need them."""
    state_size: int = 0
    """The size of `Observation.state`."""
    step_seconds: float | None = None
    """The simulated time that a step takes."""
    has_levels: bool = False
    """Whether `set_level` makes the task easier."""
    commands: tuple[tuple[str, float, float], ...] = ()
    """The name and bounds of each number that `command` sets."""
    waits: bool = False
    """Whether rewards can arrive on steps that are not `valid`."""
    learning_seats: tuple[SeatSpec, ...] = ()
    """In self-play, every seat. `observation` and `action` are then the widest of them."""
    self_play_policies: int = 0
    """In self-play, the policies that its seats are assigned; otherwise 0."""
    channel_axis: ChannelAxis | None = None
    """Where the channels of its pictures are, if the game says so."""
    has_env_levels: bool = False
    """Whether `set_env_levels` can give each environment a level of its own."""

    @property
    def num_policies(self) -> int:
        """How many values `Observation.policy_id` takes: against a pool, one for each peer set."""
        return self.self_play_policies or self.pool_size

    @cached_property
    def obs_size(self) -> int:
        return flat_size(self.observation)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        shape = tuple(self.observation.get("shape", ()))
        return shape if len(shape) == 3 else None

    @cached_property
    def advice_signals(self) -> tuple[str, ...]:
        """Those that hold the action that a teacher would have taken in the ego's place, or -1."""
        return tuple(name for name in self.signals if name.startswith("advice"))

    @property
    def label_sizes(self) -> tuple[int, ...]:
        return tuple(len(names) for names in self.label_names)

    def to_dict(self) -> dict[str, Any]:
        """As plain data, for a checkpoint."""
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "EnvSpec":
        actions: dict[str, Any] = {
            "action": ActionSpec.from_dict(saved["action"]),
            "peer_actions": tuple(map(ActionSpec.from_dict, saved["peer_actions"])),
            "learning_seats": tuple(
                SeatSpec(seat["observation"], ActionSpec.from_dict(seat["action"]))
                for seat in saved["learning_seats"]
            ),
        }
        if saved["learning_seats"] and "self_play_policies" not in saved:
            # The first release counted them as the pool's size.
            saved = saved | {"self_play_policies": saved["pool_size"], "pool_size": 1}
        return cls(**(saved | actions))


@dataclass(slots=True)
class Observation:
    """What each row acts on. A row is one learning seat of one environment."""

    obs: Tensor
    """[rows, obs_size] float32."""
    peer_id: Tensor
    """[rows]: the index in the pool of the peer set that the row faces."""
    policy_id: Tensor
    """[rows]: which of the `num_policies` actors and critics serves the row."""
    labels: Tensor
    """[rows, peer seats]: an index into `label_names`, or -1 for a class not seen in training."""
    mask: Tensor | None = None
    """[rows, action width] bool: the legal actions."""
    state: Tensor | None = None
    """[rows, state_size]: what only critics may see."""
    teacher_obs: Tensor | None = None
    """What a teacher sees in place of `obs` while a student is distilled from it."""
    teacher_state: Tensor | None = None


@dataclass(slots=True)
class PeerView:
    """What the peers saw and did during a step, seat after seat; zeros where one did not act."""

    obs: Tensor
    action: Tensor
    """Encoded by `ActionSpec.encode`."""
    acted: Tensor
    """[rows, peer seats] bool."""
    final_obs: Tensor
    """The peers' last observation, in rows whose episode ended."""


@dataclass(slots=True)
class Step:
    """The result of one action in every row. The receiver may keep its tensors."""

    next: Observation
    """What to act on next: where an episode ended, the start of the following one."""
    final: Observation
    """What the action led to, before any reset."""
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    period_end: Tensor
    """The episode that ended was the last against this peer set."""
    valid: Tensor
    """False where the action was ignored. A reward or ending there belongs to the row's
    last real transition."""
    signals: dict[str, Tensor] = field(default_factory=dict)
    """Numbers for each row, such as `success` and `cost`."""
    peers: PeerView | None = None

    @property
    def done(self) -> Tensor:
        return self.terminated | self.truncated


@dataclass(frozen=True)
class Launch:
    """What a simulator is started with, where a process can hold only one instance of it."""

    num_envs: int = 16
    seed: int = 0
    cuda: bool = True

    @property
    def device(self) -> torch.device:
        has_gpu = self.cuda and torch.cuda.is_available()
        return torch.device("cuda", torch.cuda.current_device()) if has_gpu else torch.device("cpu")


class BatchedEnv(ABC):
    """Many environments that step together and reset themselves."""

    spec: EnvSpec
    num_rows: int
    was_cut = False
    """Whether the limit of `cut_episodes_at` has been reached."""

    @abstractmethod
    def observe(self) -> Observation:
        """What every row sees now. A new environment is at the start of a period."""

    @abstractmethod
    def step(self, action: Tensor) -> Step:
        """Apply [rows, action parts] actions, in the learner's form of `ActionSpec`."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any] | None:
        """Arrays and plain data that restore the games in progress; None if they cannot be."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def set_level(self, level: float) -> None:
        """From 0, the easiest, to 1, the task itself. Only called if `spec.has_levels`."""
        raise NotImplementedError

    def set_env_levels(self, levels: Tensor) -> None:
        """[environments] levels. Only called if `spec.has_env_levels`."""
        raise NotImplementedError

    def skip_signals(self, names: Iterable[str]) -> None:  # noqa: B027 (optional)
        """Nothing reads these, so steps may lack them."""

    def cut_episodes_at(self, limit: int) -> None:
        """Truncate longer episodes. Only called on a view with no `Game` that could be wrapped."""
        raise NotImplementedError

    def command(self, where: Tensor, values: Tensor) -> None:
        """Give the rows `where` the [rows, commands] `values`, which `observe` shows at once."""
        raise NotImplementedError

    @property
    def unwrapped(self) -> "BatchedEnv":
        return self

    def close(self) -> None:  # noqa: B027 (optional)
        """Release processes and windows."""
