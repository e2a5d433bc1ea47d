"""The last action, reward and times that can be added to an observation."""

import copy
from typing import Any

import torch
from torch import Tensor

from environment import EnvSpec, Step
from learning.model.distributions import encode_action
from learning.model.inputs import InputSettings
from learning.storage.selection import Selection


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
        self._period_episodes, self._action = period_episodes, spec.action
        self._tick = torch.tensor([1 / (spec.horizon or 1), 0], device=device)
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
        self._episode = torch.zeros(num_rows, 1, device=device)
        self.is_used = bool(self._parts)

    def extend(self, obs: Tensor) -> Tensor:
        return torch.cat([obs, *self._parts.values()], 1) if self._parts else obs

    def episode_fraction(self) -> Tensor:
        """[rows, 1]: the episode's steps so far, as a share of the horizon."""
        return self._parts["times"][:, :1]

    def period_fraction(self) -> Tensor:
        """[rows, 1]: the finished episodes, as a share of a training period. It goes no higher
        than it did in training."""
        return self._episode.clamp_max(self._period_episodes - 1).div_(self._period_episodes)

    def observe_action(self, valid: Selection, action: Tensor, step: Step) -> None:
        for name, part in self._parts.items():
            if name == "reward_and_done":
                new = torch.stack([step.reward, step.done], 1)
            elif name == "times":
                new = part + self._tick
            elif name == "action":
                new = encode_action(action, self._action)
            else:
                new = torch.zeros_like(part)
            valid.put(part, valid.take(new))

    def end_episodes(self, ended: Selection, final_obs: Tensor, keep_action: bool) -> None:
        """`final_obs` is what `ended` has taken."""
        ended.put(self._episode, ended.take(self._episode) + 1)
        for name, part in self._parts.items():
            if name == "times":
                ended.fill(part, 0)
                part[:, 1:] = self.period_fraction()
            elif name == "final_obs":
                ended.put(part, final_obs)
            elif name == "action" and not keep_action:
                ended.fill(part, 0)

    def clear(self, rows: Selection) -> None:
        for part in (self._episode, *self._parts.values()):
            rows.fill(part, 0)

    def branch(self, rows: Tensor) -> "RecentPast":
        twin = copy.copy(self)
        twin._parts = {name: part[rows] for name, part in self._parts.items()}
        twin._episode = self._episode[rows]
        return twin

    def state_dict(self) -> dict[str, Any]:
        parts = {name: part.clone() for name, part in self._parts.items()}
        return {"parts": parts, "episode": self._episode[:, 0].long().cpu().numpy()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.copy_(state["parts"][name])
        self._episode.copy_(torch.as_tensor(state["episode"])[:, None])
