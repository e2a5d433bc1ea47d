"""A simulator as the learner's view."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from environment.common.errors import UserError
from environment.contract import BatchedEnv, Observation, Step
from environment.isaac.reading import Views
from environment.isaac.simulator import Simulator, blaming
from environment.spaces import ActionSpec

_TITLES = {
    "obs": "observation",
    "state": "critic's observation",
    "teacher_obs": "fixed_obs",
    "teacher_state": "fixed_state",
}


class IsaacEnv(BatchedEnv):
    """The first `num_rows` of a simulator's environments; any others idle along.

    A new one takes the simulator over from the one before, and starts new episodes.
    """

    def __init__(
        self,
        simulator: Simulator,
        num_rows: int,
        *,
        seed: int = 0,
        period_episodes: int = 1,
        device: torch.device | str = "cpu",
        level: float | None = None,
    ) -> None:
        if num_rows > simulator.num_envs:
            raise UserError(f"The simulator has {simulator.num_envs} environments, not {num_rows}.")
        self._simulator, self.spec, self.num_rows = simulator, simulator.spec, num_rows
        self._device, self._period_episodes = torch.device(device), period_episodes
        self._actions = _NativeActions(self.spec.action, simulator.num_envs, simulator.device)
        self._zeros = torch.zeros(num_rows, dtype=torch.long, device=self._device)
        self._labels = self._zeros.new_zeros(num_rows, 0)
        self._episode = self._age = self._zeros
        self._waiting = self._zeros.bool()
        self._limit: int | None = None
        simulator.user = self
        if self.spec.has_levels:
            self.set_level(1.0 if level is None else level)
        self._restart(seed)

    def observe(self) -> Observation:
        return self._obs

    @torch.no_grad()
    def step(self, action: Tensor) -> Step:
        if self._simulator.user is not self:
            raise UserError(
                "This environment is closed, or its simulator has been taken over: the simulator "
                "is the only one in the process, so it cannot be evaluated while it trains."
            )
        with blaming("The simulator"):
            raw = self._simulator.step(self._actions(action))
        valid = self._own(raw.valid) & ~self._waiting
        terminated, truncated = self._own(raw.terminated) & valid, self._own(raw.truncated) & valid
        if self._limit:
            truncated = truncated | self._is_cut(valid, terminated | truncated)
        done = terminated | truncated
        reward = self._own(raw.reward).where(valid, 0)
        # Signals are summed over an episode, so success is given once, at its end.
        signals = {
            name: self._own(values).where(done if name == "success" else valid, 0)
            for name, values in raw.signals.items()
        }
        final, following = self._own_views(raw.final), self._own_views(raw.next)
        costs = [(name, each) for name, each in signals.items() if name.split("/")[0] == "cost"]
        observed = _titled(final) + (_titled(following) if raw.next is not raw.final else [])
        _require_finite([("reward", reward), *observed, *costs])
        self._obs = self._observation(following)
        self._episode = self._episode + done
        period_end = self._episode == self._period_episodes
        self._episode = self._episode * ~period_end
        if self._limit:
            self._wait_for_the_others(done)
        last = self._observation(final)
        return Step(self._obs, last, reward, terminated, truncated, period_end, valid, signals)

    def cut_episodes_at(self, limit: int) -> None:
        """Truncate longer episodes. Not every simulator can restart a single environment, so
        each row then waits after its episode, on steps that are not valid, until all restart."""
        self._limit = limit

    def set_level(self, level: float) -> None:
        with blaming("The simulator"):
            self._simulator.set_level(level)

    def state_dict(self) -> None:
        return None

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise UserError("A simulator's episodes cannot be restored.")

    def close(self) -> None:
        """The simulator stays, for evaluation."""
        if self._simulator.user is self:
            self._simulator.user = None

    @torch.no_grad()
    def _restart(self, seed: int | None) -> None:
        with blaming("The simulator"):
            first = self._simulator.restart(seed)
        views = self._own_views(first)
        _require_finite(_titled(views))
        self._obs = self._observation(views)

    def _is_cut(self, valid: Tensor, done: Tensor) -> Tensor:
        self._age = self._age + valid
        cut = valid & ~done & (self._age == self._limit)
        self.was_cut |= bool(cut.any())
        return cut

    def _wait_for_the_others(self, done: Tensor) -> None:
        self._waiting = self._waiting | done
        if self._waiting.all():
            self._waiting, self._age = self._zeros.bool(), self._zeros
            self._restart(None)

    def _own(self, values: Tensor) -> Tensor:
        return values[: self.num_rows].to(self._device)

    def _own_views(self, views: Views) -> Views:
        return {name: self._own(view) for name, view in views.items()}

    def _observation(self, views: Views) -> Observation:
        alone = Observation(views["obs"], self._zeros, self._zeros, self._labels)
        return dataclasses.replace(alone, **views)


class _NativeActions:
    """`ActionSpec.to_native` on the simulator's device, with idle actions for the spare rows."""

    def __init__(self, spec: ActionSpec, num_envs: int, device: torch.device) -> None:
        self._spec, self._num_envs, self._device = spec, num_envs, device
        dtype = torch.float32 if spec.continuous else torch.long
        self._centre, self._spread, self._low, self._high = (
            torch.tensor(part, dtype=dtype, device=device) for part in spec.scaling
        )

    def __call__(self, action: Tensor) -> Tensor:
        padding = (0, 0, 0, self._num_envs - len(action))
        action = torch.nn.functional.pad(action.to(self._device), padding)
        if not self._spec.continuous:
            return action + self._low
        native = (self._centre + self._spread * action).clamp(self._low, self._high)
        return native.reshape(self._num_envs, *self._spec.shape)


def _titled(views: Views) -> list[tuple[str, Tensor]]:
    return [(_TITLES[name], view) for name, view in views.items()]


def _require_finite(fields: list[tuple[str, Tensor]]) -> None:
    """While all is well, this waits for the device only once."""
    if torch.stack([values.isfinite().all() for _, values in fields]).all():
        return
    for title, values in fields:
        if len(indices := (~values.isfinite()).nonzero()):
            index = tuple(indices[0].tolist())
            raise UserError(
                f"Environment {index[0]} returned {values[index].item()} in its {title}."
            )
