"""The last action, reward and times that can be added to an observation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec, Step
from environment.common.arrays import Rows
from learning.model.distributions import encode_action
from learning.model.inputs import InputSettings


class RecentPast:
    """Everything is forgotten when a period ends."""

    def __init__(
        self,
        settings: InputSettings,
        spec: EnvSpec,
        period_episodes: int,
        num_rows: int,
        device: torch.device,
    ) -> None:
        self._horizon, self._period_episodes, self._device = spec.horizon, period_episodes, device
        self._action = spec.action
        widths = {
            "reward_and_done": 2 * settings.all_has_rew_done,
            "action": spec.action.width * settings.all_has_last_action,
            "times": 2 * settings.all_has_all_time_steps,
            "final_obs": spec.obs_size * settings.all_has_final_obs,
        }
        self._parts = {
            name: torch.zeros(num_rows, width, device=device)
            for name, width in widths.items()
            if width
        }
        self._episode = np.zeros(num_rows, np.int64)
        self.is_used = bool(self._parts)

    def extend(self, obs: Tensor) -> Tensor:
        return torch.cat([obs, *self._parts.values()], 1) if self._parts else obs

    def period_fraction(self) -> Tensor:
        """[rows, 1]: the finished episodes, as a share of a training period. It goes no higher
        than it did in training."""
        fraction = (
            np.minimum(self._episode[:, None], self._period_episodes - 1) / self._period_episodes
        )
        return torch.as_tensor(fraction, dtype=torch.float32, device=self._device)

    def observe_action(self, action: Tensor, step: Step) -> None:
        for name, part in self._parts.items():
            if name == "reward_and_done":
                new = torch.stack([step.reward, step.done], 1)
            elif name == "times":
                new = part + part.new_tensor([1 / (self._horizon or 1), 0])
            elif name == "action":
                new = encode_action(action, self._action)
            else:
                new = torch.zeros_like(part)
            self._parts[name] = torch.where(step.valid[:, None], new, part)

    def end_episodes(self, rows: Rows, final_obs: Tensor, keep_action: bool) -> None:
        """`final_obs` has a row for each of `rows`."""
        self._episode[rows] += 1
        for name, part in self._parts.items():
            if name == "times":
                part[rows, 0], part[:, 1:] = 0, self.period_fraction()
            elif name == "final_obs":
                part[rows] = final_obs
            elif name == "action" and not keep_action:
                part[rows] = 0

    def clear(self, rows: Rows) -> None:
        self._episode[rows] = 0
        for part in self._parts.values():
            part[rows] = 0

    def state_dict(self) -> dict[str, Any]:
        return {"parts": self._parts, "episode": self._episode}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._parts = {name: part.to(self._device) for name, part in state["parts"].items()}
        self._episode[:] = state["episode"]
