"""A policy that commands a frozen one."""

import dataclasses
from typing import Any

import numpy as np
import pydantic
import torch
from gymnasium import spaces
from torch import Tensor

from environment import WRAPPERS, BatchedEnv, EnvSpec, Observation, Step, UserError, Wrapper
from environment.common.paths import user_path
from environment.common.settings import Count, Whole
from environment.spaces import ActionSpec
from learning.acting.player import Player, PolicyActor, play
from learning.checkpoints.trained import Trained, require_same_spaces
from learning.settings import CheckedSettings, Config


class HighLevelSettings(CheckedSettings):
    """A high-level policy over a frozen one"""

    low_level_policy: str | None = None
    """The frozen policy's checkpoint or run folder. It takes its most likely actions."""
    command_interval: Count = 10
    """The steps that a command lasts."""
    command_inputs: tuple[Whole, ...] = ()
    """The entries of its observation that commands replace. Without them, the task's own commands
    are set: a time-aware task's ratio."""
    command_range: tuple[float, ...] = (-1.0, 1.0)
    """The lowest and the highest value of those entries."""

    @pydantic.field_validator("low_level_policy")
    @classmethod
    def _anchor(cls, path: str | None) -> str | None:
        """The run may be resumed from another folder."""
        return path and str(user_path(path).absolute())

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not self.low_level_policy:
            self.needs("--low-level-policy")
        if not self.command_inputs:
            self.needs("--command-inputs", "command_range")


@WRAPPERS.register("high_level")
class HighLevel(Wrapper):
    """An action is a command. Between commands a row is not `valid`, and its rewards add up."""

    Settings = HighLevelSettings
    settings: HighLevelSettings

    def __init__(self, env: BatchedEnv, settings: HighLevelSettings, seed: int) -> None:
        super().__init__(env, settings, seed)
        self._observation = env.observe()
        device = self._observation.obs.device
        policy = Trained.load(str(settings.low_level_policy)).policy.to(device)
        self._player = Player(policy, env.num_rows, seed=seed)
        self._actor = PolicyActor(self._player, deterministic=True)
        self._age = torch.zeros(env.num_rows, dtype=torch.long, device=device)
        self._command = torch.zeros(env.num_rows, self.spec.action.parts, device=device)
        self._low, self._high = (
            self._command.new_tensor(end) for end in (self.spec.action.low, self.spec.action.high)
        )

    @classmethod
    def is_wanted(cls, settings: HighLevelSettings) -> bool:
        return bool(settings.low_level_policy)

    @classmethod
    def describe(cls, spec: EnvSpec, settings: HighLevelSettings) -> EnvSpec:
        path, inputs = str(settings.low_level_policy), settings.command_inputs
        policy = Trained.load(path).policy
        require_same_spaces(policy.spec, spec, path)
        if policy.knows_peer or policy.reads_history:
            raise UserError(f"{path} cannot be commanded: it is a latent or per-opponent policy.")
        if not (inputs or spec.commands):
            raise UserError("This task takes no commands of its own: give --command-inputs.")
        if max(inputs, default=0) >= spec.obs_size or len(set(inputs)) < len(inputs):
            raise UserError(f"--command-inputs: name entries 0 to {spec.obs_size - 1}, each once.")
        if len(ends := settings.command_range) != 2 or ends[0] >= ends[1]:
            raise UserError("--command-range takes LOW HIGH, with LOW below HIGH.")
        bounds = [ends] * len(inputs) or [command[1:] for command in spec.commands]
        low, high = np.array(bounds, np.float32).T
        action = ActionSpec.of(spaces.Box(low, high))
        return dataclasses.replace(spec, action=action, commands=(), waits=True)

    def observe(self) -> Observation:
        return dataclasses.replace(self._observation, mask=None)

    @torch.no_grad()
    def step(self, action: Tensor) -> Step:
        is_due = self._age % self.settings.command_interval == 0
        wanted = torch.lerp(self._low, self._high, (action.clamp(-1, 1) + 1) / 2)
        self._command = torch.where(is_due[:, None], wanted, self._command)
        if not self.settings.command_inputs and is_due.any():
            self.env.command(is_due, self._command)
            self._observation = self.env.observe()
        step = next(play(self.env, self._actor, self._commanded(self._observation)))
        self._age = torch.where(step.done, 0, self._age + step.valid)
        self._observation = step.next
        return dataclasses.replace(
            step,
            next=self.observe(),
            final=dataclasses.replace(step.final, mask=None),
            valid=is_due & step.valid,
        )

    def state_dict(self) -> dict[str, Any] | None:
        inner = self.env.state_dict()
        own = {"age": self._age, "command": self._command, "player": self._player.state_dict()}
        return inner and {"inner": inner, **own}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state["inner"])
        self._age, self._command = (state[name].to(self._age.device) for name in ("age", "command"))
        self._player.load_state_dict(state["player"])
        self._observation = self.env.observe()

    def _commanded(self, observation: Observation) -> Observation:
        if not self.settings.command_inputs:
            return observation
        obs = observation.obs.clone()
        obs[:, list(self.settings.command_inputs)] = self._command
        return dataclasses.replace(observation, obs=obs)
