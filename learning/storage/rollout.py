"""One rollout, which is a fixed number of steps from every row, and its minibatches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec, UserError
from environment.common.arrays import Array
from environment.common.errors import MissingSignal, did_you_mean
from environment.common.settings import Count, Share
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.batch import Batch
from learning.storage.history import PeriodicHistoryStorage
from learning.storage.packing import Packed, changes, rank_in_group
from learning.storage.pixels import NO_PICTURES, PixelCodec


class RolloutSettings(CheckedSettings):
    """Rollouts"""

    num_processes: Count = 16
    """Environments that run at once, rounded up to a multiple of the training pool's size."""
    num_steps: Count = 128
    """Steps of each environment in a rollout."""
    gamma: Share = 0.99
    """The discount."""
    use_proper_time_limit: bool = True
    """A truncated episode bootstraps from its final observation (not within meta-episodes)."""

    def num_rows(self, spec: EnvSpec) -> int:
        """The environment slots: one for each learning seat of each environment."""
        if spec.learning_seats:
            return self.num_processes * len(spec.learning_seats)
        return -(-self.num_processes // spec.pool_size) * spec.pool_size

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[ModeSettings].use_meta_episode:
            self.needs("--no-use-meta-episode", "use_proper_time_limit")


class Recorder:
    """Copies each step into [steps, rows, ...] fields, which are allocated when first seen.
    A field that some steps lack is zero there."""

    def __init__(self, num_steps: int) -> None:
        self.fields: dict[str, Tensor] = {}
        self._views: dict[str, Any] = {}
        self._kinds: dict[str, tuple[torch.dtype, torch.Size]] = {}
        self._num_steps, self._step = num_steps, 0

    def add(self, record: Mapping[str, Tensor]) -> None:
        for name, value in record.items():
            if (value.dtype, value.shape) != self._kinds.get(name):
                self._make_room(name, value)
                value = value.to(self.fields[name].dtype)
            self._views[name][self._step] = _quick_view(value)
        if len(record) < len(self.fields):
            for name in self.fields.keys() - record.keys():
                self.fields[name][self._step].zero_()
        self._step += 1

    def _make_room(self, name: str, value: Tensor) -> None:
        """Allocate the field or, as `torch.stack` would, widen its type."""
        field = self.fields.get(name)
        if field is None:
            field = value.new_empty(self._num_steps, *value.shape)
            field[: self._step].zero_()
        elif field.shape[1:] != value.shape:
            raise UserError(
                f"The rollout's field {name} had the shape {tuple(field.shape[1:])} at one step, "
                f"and {tuple(value.shape)} at another."
            )
        self.fields[name] = field = field.to(torch.promote_types(field.dtype, value.dtype))
        self._views[name], self._kinds[name] = _quick_view(field), (field.dtype, value.shape)


def _quick_view(tensor: Tensor) -> Any:
    """NumPy assigns a small row sooner than torch."""
    return tensor.numpy() if tensor.is_cpu and tensor.dtype is not torch.bfloat16 else tensor


class RolloutStorage:
    """Named fields, each [steps, rows, ...]. docs/architecture.md lists them.

    In `fields` pictures are packed as bytes. `rollout[name]` and a `Batch` give them as floats.
    """

    def __init__(
        self,
        fields: Mapping[str, Tensor],
        history: PeriodicHistoryStorage | None = None,
        pixels: PixelCodec = NO_PICTURES,
    ) -> None:
        self.fields, self.history, self.pixels = dict(fields), history, pixels
        self.last_value: Tensor | None = None
        """[rows]: the critic's value of what follows the last step."""
        self.last_cost_values: Tensor | None = None

    @classmethod
    def from_steps(
        cls,
        steps: Sequence[Mapping[str, Tensor]],
        history: PeriodicHistoryStorage | None,
        pixels: PixelCodec = NO_PICTURES,
    ) -> "RolloutStorage":
        """Stack what each step recorded. A field that some steps lack is zero there."""
        recorder = Recorder(len(steps))
        for step in steps:
            recorder.add({name: value.detach() for name, value in step.items()})
        return cls(recorder.fields, history, pixels)

    def __getitem__(self, name: str) -> Tensor:
        return self.pixels.unpack_field(name, self.fields[name])

    def __setitem__(self, name: str, field: Tensor) -> None:
        self.fields[name] = field

    def signal(self, name: str, needed_by: str) -> Tensor:
        """One of the environment's numbers, which a user has named."""
        known = [key.removeprefix("signal/") for key in self.fields if key.startswith("signal/")]
        if name not in known:
            raise MissingSignal(
                f"{needed_by}: the environment reported no {name!r} in a whole rollout."
                f"{did_you_mean(name, known)} It reported: {', '.join(known) or 'nothing'}."
            )
        return self[f"signal/{name}"]

    def episodes_in_history(self) -> Tensor:
        """[steps, rows]: the episodes that had ended since each step's history was cleared."""
        _, episode, first, _ = self["place"].unbind(-1)
        return (episode - first).to(self["valid"].device)

    @property
    def shape(self) -> tuple[int, int]:
        steps, rows = self["valid"].shape
        return steps, rows

    def flat(self) -> dict[str, Tensor]:
        """The fields with step t of row n at `t * rows + n`."""
        return {name: field.flatten(0, 1) for name, field in self.fields.items()}

    def whole(self) -> Batch:
        """Every step, valid or not, in the order of `flat`."""
        return Batch(self.flat(), history=self.history, pixels=self.pixels)

    def state_dict(self) -> dict[str, Any]:
        return {"fields": self.fields, "history": self.history and self.history.state_dict()}


@dataclass(frozen=True)
class Batching:
    """A policy's demand: whole periods, recurrent chunks, both, or (neither) single steps."""

    periods: bool = False
    chunk_length: int | None = None


class Minibatches:
    """The valid steps of a rollout, as units that are never split."""

    def __init__(self, rollout: RolloutStorage, batching: Batching) -> None:
        self._fields, self._history = rollout.flat(), rollout.history
        self._device, self._pixels = rollout["valid"].device, rollout.pixels
        rows, times = np.nonzero(rollout["valid"].cpu().numpy().T)
        self._steps = times * rollout.shape[1] + rows

        def after(name: str) -> Array:
            """True at a row's first step, and at the first one after each flag."""
            flags = rollout[name].cpu().numpy()
            return np.asarray(changes(rows) | changes((flags.cumsum(0) - flags)[times, rows]))

        starts_period = after("period_end")
        self._starts_chunk: Array | None = None
        starts_unit = np.ones(len(rows), bool)
        if batching.chunk_length:
            runs = Packed.from_starts(starts_period | after("ends"))
            starts_unit = self._starts_chunk = runs.position % batching.chunk_length == 0
        self._keeps_periods = batching.periods
        self._units = Packed.from_starts(starts_period if batching.periods else starts_unit)

    def epoch(self, count: int, balanced: bool = False) -> Iterator[Batch]:
        """Every step once, in `count` minibatches; `balanced` deals each opponent's evenly."""
        first_steps = self._steps[self._units.starts]
        # One draw for every step, so that one row's units never change another's luck.
        noise = torch.rand(len(self._fields["valid"])).numpy()
        shuffled = np.argsort(noise[first_steps])
        rank = np.arange(len(shuffled))
        if balanced:
            rank = rank_in_group(self._fields["policy_id"].cpu().numpy()[first_steps[shuffled]])
        turn = rank % count
        for number in range(min(count, len(shuffled))):
            units = shuffled[turn == number] if balanced else shuffled[number::count]
            if len(units):
                yield self._batch(units)

    def _batch(self, units: Array) -> Batch:
        chosen = units
        if len(self._units) < len(self._steps):
            chosen = Packed(self._units.lengths[units]).count_from(self._units.starts[units])
        starts_chunk = self._starts_chunk
        chunks = None if starts_chunk is None else Packed.from_starts(starts_chunk[chosen])
        steps = self._steps[chosen]
        if chunks is None and len(self._units) == len(self._steps):
            steps.sort()  # Neighbours are quicker to gather, and share their zeros.
        index = torch.as_tensor(steps, device=self._device)
        batch = Batch(self._fields, index, self._history, chunks, self._pixels)
        if self._keeps_periods:
            batch.periods = Packed(self._units.lengths[units])
        return batch
